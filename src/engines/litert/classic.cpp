#include <print>

#include "core/environment.h"
#include "core/machine.h"
#include "engines/litert/classic_api.h"
#include "engines/litert/printed_lines.h"
#include "engines/litert/session.h"

namespace flatout::engines::litert {
namespace {

using classic::Delegate;
using classic::Handle;
using Owned = std::shared_ptr<void>;

classic::Api load(const Target& target) {
  std::vector<std::string> names{"libtensorflowlite_c.so", "libtensorflow-lite.so"};
  if (const auto path = environment("FLATOUT_TFLITE")) names = {*path};
  if (const auto path = target.option("library")) names = {*path};
  std::string reason;
  for (const std::string& name : names) {
    try {
      return classic::Api{SharedLibrary(name)};
    } catch (const Error& error) {
      if (reason.empty()) reason = error.what();
    }
  }
  throw Unavailable("TensorFlow Lite's C library did not load: " + reason,
                    "name the board's own with library=PATH or FLATOUT_TFLITE");
}

std::shared_ptr<Delegate> load_delegate(const Target& target) {
  const SharedLibrary library(target.option("delegate").value());
  const Options options = target.others({"library", "delegate"});
  const CStrings strings(options);
  Delegate* delegate = library.get<classic::CreateDelegate>("tflite_plugin_create_delegate")(
      strings.keys.data(), strings.values.data(), options.size(),
      [](const char* message) { std::println(stderr, "ERROR: {}", message); });
  if (delegate == nullptr) return nullptr;
  return {delegate, library.get<classic::DestroyDelegate>("tflite_plugin_destroy_delegate")};
}

class Interpreter : public Session {
 public:
  explicit Interpreter(const Setup& setup)
      : tfl_(load(setup.target)), file_(setup.model), bytes_(setup.bytes.value()) {
    const Target& target = setup.target;
    const int threads = target.threads_a_stream().value_or(1);
    placement_ = {processor_name(), records::DeviceKind::kCpu, tfl_.Version(), file_.precision,
                  threads * target.streams()};
    const Owned options(tfl_.InterpreterOptionsCreate(), tfl_.InterpreterOptionsDelete);
    tfl_.InterpreterOptionsSetNumThreads(options.get(), threads);
    if (target.device == "external") {
      delegate_ = load_delegate(target);
      if (!delegate_) throw printed_.error("start the delegate");
      tfl_.InterpreterOptionsAddDelegate(options.get(), delegate_.get());
      tfl_.InterpreterOptionsAddDelegate(options.get(), &observer_);
      placement_.device = *target.option("delegate");
      placement_.kind = records::DeviceKind::kAccelerator;
      if (file_.precision != "int8") placement_.precision = "unknown";
    }
    model_.reset(tfl_.ModelCreate(bytes_.data(), bytes_.size()), tfl_.ModelDelete);
    if (model_)
      interpreter_.reset(tfl_.InterpreterCreate(model_.get(), options.get()),
                         tfl_.InterpreterDelete);
    if (!interpreter_ || tfl_.InterpreterAllocateTensors(interpreter_.get()) != 0) {
      throw printed_.error("compile it");
    }
    if (delegate_) name_fallback();
  }

  void set_inputs(const Tensors& inputs) override {
    inputs_.clear();
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const int code = tfl_.TensorType(tfl_.InterpreterGetInputTensor(interpreter_.get(), i));
      inputs_.push_back(inputs[i].as(type_with(kTypes, code).value_or(inputs[i].type)));
    }
  }

  // The interpreter may reuse an input's memory, so each call copies them in.
  void run() override {
    bool is_fed = true;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      is_fed &= tfl_.TensorCopyFromBuffer(tfl_.InterpreterGetInputTensor(interpreter_.get(), i),
                                          inputs_[i].data.get(), inputs_[i].bytes()) == 0;
    }
    if (!is_fed || tfl_.InterpreterInvoke(interpreter_.get()) != 0) throw printed_.error("run it");
  }

  Tensors outputs() override {
    Tensors tensors(file_.outputs.size(), {.dims = {0}});
    for (int i = 0; i < std::ssize(tensors); ++i) {
      Handle tensor = tfl_.InterpreterGetOutputTensor(interpreter_.get(), i);
      Dims dims(std::max(0, tfl_.TensorNumDims(tensor)));
      for (int axis = 0; axis < std::ssize(dims); ++axis) dims[axis] = tfl_.TensorDim(tensor, axis);
      if (const auto type = type_with(kTypes, tfl_.TensorType(tensor))) {
        tensors[i] = Tensor::view(*type, dims, nullptr, tfl_.TensorData(tensor));
      }
    }
    return tensors;
  }

  records::Placement placement() override { return placement_; }

  std::vector<records::Layers> profile(int /*calls*/) override {
    throw Error("TensorFlow Lite's C library has no profiler");
  }

 private:
  // No function tells what a delegate took. A second one, which takes nothing, sees what is left.
  static classic::Status observe(classic::Context* context, Delegate* observer) {
    auto& self = *static_cast<Interpreter*>(observer->data);
    int* plan = nullptr;
    // The main graph comes first.
    if (self.has_observed_ || context->get_plan(context, &plan) != 0) return 0;
    self.has_observed_ = true;
    for (const int index : std::span(plan + 1, plan[0])) {
      Handle node = nullptr;
      classic::Registration* registration = nullptr;
      if (context->get_node(context, index, &node, &registration) != 0) continue;
      if (registration->code == classic::Registration::kDelegateCode) {
        ++self.placement_.accelerator_parts;
      } else {
        self.nodes_left_.push_back(index);
      }
    }
    return 0;
  }

  void name_fallback() {
    if (placement_.accelerator_parts == 0) throw printed_.error("put any of it on the delegate");
    const std::vector<graph::LayerWork> layers = graph::declared_work(file_);
    placement_.fallback_layers = static_cast<int>(nodes_left_.size());
    for (const size_t index : nodes_left_) {
      if (index < layers.size())
        placement_.fallback_names.push_back("'" + layers[index].name + "'");
    }
  }

  classic::Api tfl_;
  PrintedLines printed_;
  graph::ModelFile file_;
  std::string bytes_;
  records::Placement placement_;
  bool has_observed_ = false;
  std::vector<size_t> nodes_left_;
  Delegate observer_{.data = this, .prepare = observe, .flags = Delegate::kAllowsDynamicTensors};
  std::shared_ptr<Delegate> delegate_;
  Owned model_;
  Owned interpreter_;
  Tensors inputs_;
};

}  // namespace

std::string classic_version(const Target& target) { return load(target).Version(); }

std::unique_ptr<Session> open_classic(const Setup& setup) {
  return std::make_unique<Interpreter>(setup);
}

}  // namespace flatout::engines::litert
