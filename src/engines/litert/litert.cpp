#include <cstring>

#include "core/clock.h"
#include "core/machine.h"
#include "core/units.h"
#include "engines/litert/api.h"
#include "engines/litert/printed_lines.h"
#include "engines/litert/session.h"
#include "engines/vulkan.h"

namespace flatout::engines::litert {
namespace {

using Owned = std::shared_ptr<void>;
using records::DeviceKind;

constexpr LibraryHome kHome{"LiteRT",         "FLATOUT_LITERT", "ai-edge-litert==2.5.1",
                            "ai_edge_litert", "libLiteRt.so",   "libLiteRt.so"};

std::string abi_of(const SharedLibrary& library) {
  const char* version = "0.0";
  if (auto* get = library.find<Status(const char**)>("LiteRtGetRuntimeAbiVersion")) get(&version);
  return version;
}

// Its functions have changed their arguments between releases, and kept their names.
const Api& api() {
  static const Api loaded = [] {
    const SharedLibrary library = kHome.open();
    const std::string abi = abi_of(library);
    if (!abi.starts_with("1.") || std::atoi(abi.c_str() + 2) < 7) {
      throw kHome.unfit("has another interface than versions 2.4 and 2.5");
    }
    return Api{library};
  }();
  return loaded;
}

// Calls a function whose last argument receives its answer.
template <class Answer = Handle, class Function, class... Arguments>
Answer ask(Function function, Arguments... arguments) {
  Answer answer{};
  const Status status = function(arguments..., &answer);
  if (status != 0) throw Error("LiteRT failed with status {}", status);
  return answer;
}

Owned make_environment(int hardware) {
  const std::string folder = std::filesystem::weakly_canonical(kHome.locate()).parent_path();
  using Option = EnvironmentOption;
  const std::array<Option, 2> options{
      {{.tag = Option::kLibraryFolder, .type = Option::kText, .text = folder.c_str()},
       {.tag = Option::kHardwareToRegister, .type = Option::kInteger, .integer = hardware}}};
  return {ask(api().CreateEnvironment, static_cast<int>(options.size()), options.data()),
          api().DestroyEnvironment};
}

std::string gpu_accelerator(const Owned& environment) {
  for (size_t i = 0; i < ask<size_t>(api().GetNumAccelerators, environment.get()); ++i) {
    Handle accelerator = ask(api().GetAccelerator, environment.get(), i);
    if ((ask<int>(api().GetAcceleratorHardwareSupport, accelerator) & kGpu) != 0) {
      return ask<const char*>(api().GetAcceleratorName, accelerator);
    }
  }
  throw kHome.unfit("has no GPU accelerator that loads");
}

// Each group of options is a TOML text.
Owned make_options(const Setup& setup) {
  Owned options(ask(api().CreateOptions), api().DestroyOptions);
  const auto add = [&](const char* group, const std::string& text) {
    api().AddOpaqueOptions(options.get(),
                           ask(api().CreateOpaqueOptions, group, strdup(text.c_str()), std::free));
  };
  const bool is_gpu = setup.target.device == "gpu";
  const bool is_half = setup.precision() == "fp16";
  api().SetOptionsHardwareAccelerators(options.get(), is_gpu ? kCpu | kGpu : kCpu);
  // XNNPACK's flags for both kinds of 8 bits, as by default, and for fp16.
  std::string cpu = is_half && !is_gpu ? "flags = 7\n" : "";
  if (const auto threads = setup.target.threads_a_stream()) {
    cpu += fmt::format("num_threads = {}\n", *threads);
  }
  // Releases of one interface have either name for this group, and ignore the other.
  for (const char* group : {"cpu_options", "xnnpack"}) {
    if (!cpu.empty()) add(group, cpu);
  }
  if (is_gpu) add("gpu_options", is_half ? "precision = 1\n" : "precision = 2\n");
  if (setup.profiled) add("runtime_options_string", "enable_profiling = true\n");
  return options;
}

// One input or output: the engine's buffer, and the host's tensor.
struct Port {
  size_t index_in_file = 0;
  Owned buffer;
  Tensor tensor;

  void copy(LockMode mode) const {
    void* locked = nullptr;
    if (api().LockTensorBuffer(buffer.get(), &locked, mode) != 0) {
      throw Error("LiteRT could not reach a tensor's memory");
    }
    void* host = tensor.data.get();
    std::memcpy(mode == kWrite ? locked : host, mode == kWrite ? host : locked, tensor.bytes());
    api().UnlockTensorBuffer(buffer.get());
  }
};

class CompiledModel : public Session {
 public:
  explicit CompiledModel(const Setup& setup)
      : is_gpu_(setup.target.device == "gpu"),
        signature_(setup.model.signature),
        bytes_(setup.bytes.value()),
        environment_(make_environment(is_gpu_ ? kCpu | kGpu : kCpu)) {
    placement_ = {processor_name(), DeviceKind::kCpu, litert_version(), setup.model.precision,
                  setup.target.threads_a_stream().value_or(1) * setup.target.streams()};
    if (is_gpu_) name_gpu(setup.target);
    try {
      model_.reset(
          ask(lrt_.CreateModelFromBuffer, environment_.get(), bytes_.data(), bytes_.size()),
          lrt_.DestroyModel);
      compiled_.reset(ask(lrt_.CreateCompiledModel, environment_.get(), model_.get(),
                          make_options(setup).get()),
                      lrt_.DestroyCompiledModel);
      make_ports(setup.model);
    } catch (const Error&) {
      throw printed_.error("compile it");
    }
    if (is_gpu_) count_gpu_nodes();
    if (setup.precision() == "fp16" && (is_gpu_ || placement_.precision == "fp32")) {
      const bool has_half = !is_gpu_ || ask<bool>(lrt_.EnvironmentSupportsFP16, environment_.get());
      if (has_half) placement_.precision = "fp16";
    }
  }

  void set_inputs(const Tensors& inputs) override {
    for (Port& port : inputs_) {
      const Tensor& given = inputs[port.index_in_file];
      if (given.count() != port.tensor.count())
        throw Error("an input has another size than planned");
      port.tensor = given.as(port.tensor.type);
    }
    copy(inputs_, kWrite);
  }

  // On the CPU its buffers are the host's memory.
  void run() override {
    if (is_gpu_) copy(inputs_, kWrite);
    if (lrt_.RunCompiledModel(compiled_.get(), signature_, input_buffers_.size(),
                              input_buffers_.data(), output_buffers_.size(),
                              output_buffers_.data()) != 0) {
      throw printed_.error("run it");
    }
    if (is_gpu_) copy(outputs_, kRead);
  }

  Tensors outputs() override {
    copy(outputs_, kRead);
    Tensors tensors(output_count_, {.dims = {0}});
    for (const Port& port : outputs_) tensors[port.index_in_file] = port.tensor;
    return tensors;
  }

  records::Placement placement() override { return placement_; }

  records::Copies copies() override {
    // From a buffer in the host's memory the accelerator copies by itself, and doesn't tell.
    const auto time = [&](const std::vector<Port>& ports, LockMode mode) -> std::optional<double> {
      for (const Port& port : ports) {
        if (ask<int>(lrt_.GetTensorBufferType, port.buffer.get()) == kHostBuffer)
          return std::nullopt;
      }
      return least_seconds([&] { copy(ports, mode); });
    };
    return {time(inputs_, kWrite), time(outputs_, kRead)};
  }

  std::vector<records::Layers> profile(int calls) override {
    Handle profiler = ask(lrt_.CompiledModelGetProfiler, compiled_.get());
    std::vector<records::Layers> all;
    for (int i = 0; i < calls; ++i) {
      lrt_.ResetProfiler(profiler);
      lrt_.StartProfiler(profiler);
      run();
      std::vector<ProfileEvent> events(ask<int>(lrt_.GetNumProfilerEvents, profiler));
      lrt_.GetProfilerEvents(profiler, static_cast<int>(events.size()), events.data());
      all.push_back(layers_of(events));
    }
    return all;
  }

 private:
  static void copy(const std::vector<Port>& ports, LockMode mode) {
    for (const Port& port : ports) port.copy(mode);
  }

  void name_gpu(const Target& target) {
    const std::string accelerator = gpu_accelerator(environment_);
    const Adapter adapter = contains(accelerator, "WebGPU")
                                ? webgpu_adapter()
                                : Adapter{accelerator, DeviceKind::kAccelerator};
    if (adapter.kind == DeviceKind::kSoftware && target.flag("software") != true) {
      throw Error("there is no GPU, only the software adapter {}; software=1 measures that",
                  adapter.name);
    }
    placement_.device = adapter.name;
    placement_.kind = adapter.kind;
    // It widens quantised weights.
    placement_.precision = "fp32";
  }

  void count_gpu_nodes() {
    Handle metrics = ask(lrt_.CompiledModelGetDelegationMetrics, compiled_.get());
    placement_.fallback_layers = ask<int>(lrt_.GetDelegationMetricsTotalNodeCount, metrics);
    for (size_t i = 0; i < ask<size_t>(lrt_.GetNumDelegationMetricsAccelerators, metrics); ++i) {
      Handle entry = ask(lrt_.GetDelegationMetricsAccelerator, metrics, i);
      if ((ask<int>(lrt_.GetAcceleratorDelegationMetricsHardwareType, entry) & kGpu) == 0) continue;
      placement_.fallback_layers -=
          ask<int>(lrt_.GetAcceleratorDelegationMetricsDelegatedNodeCount, entry);
      placement_.accelerator_parts +=
          ask<int>(lrt_.GetAcceleratorDelegationMetricsPartitionCount, entry);
    }
    if (placement_.accelerator_parts == 0) throw printed_.error("put any of it on the GPU");
    bool is_listing = false;
    for (const std::string& line : printed_.lines()) {
      if (contains(line, "operations will run on")) is_listing = false;
      if (is_listing) placement_.fallback_names.push_back(line);
      if (contains(line, "not supported by GPU delegate")) is_listing = true;
      if (contains(line, "Selected adapter") && contains(line, "Software") &&
          placement_.kind != DeviceKind::kSoftware) {
        throw Error("it passed over {} for a software adapter", placement_.device);
      }
    }
  }

  // A signature has its own order of inputs and outputs.
  void make_ports(const graph::ModelFile& file) {
    Handle signature = ask(lrt_.GetModelSignature, model_.get(), signature_);
    std::vector<Layout> layouts(ask<size_t>(lrt_.GetNumSignatureOutputs, signature));
    if (lrt_.GetCompiledModelOutputTensorLayouts(compiled_.get(), signature_, layouts.size(),
                                                 layouts.data(), true) != 0) {
      throw Error("no layouts");
    }
    std::vector<std::string> input_names;
    input_names.reserve(file.inputs.size());
    for (const graph::InputSpec& input : file.inputs) input_names.push_back(input.name);
    for (size_t i = 0; i < ask<size_t>(lrt_.GetNumSignatureInputs, signature); ++i) {
      inputs_.push_back(make_port(ask(lrt_.GetSignatureInputTensorByIndex, signature, i),
                                  input_names, i, lrt_.GetCompiledModelInputBufferRequirements,
                                  nullptr));
      input_buffers_.push_back(inputs_.back().buffer.get());
    }
    for (size_t i = 0; i < layouts.size(); ++i) {
      outputs_.push_back(make_port(ask(lrt_.GetSignatureOutputTensorByIndex, signature, i),
                                   file.outputs, i, lrt_.GetCompiledModelOutputBufferRequirements,
                                   &layouts[i]));
      output_buffers_.push_back(outputs_.back().buffer.get());
    }
    output_count_ = file.outputs.size();
  }

  Port make_port(Handle tensor, const std::vector<std::string>& names, size_t index,
                 Status (*requirements)(Handle, size_t, size_t, Handle*),
                 const Layout* layout) const {
    const std::string name = ask<const char*>(lrt_.GetTensorName, tensor);
    auto type = ask<TensorType>(lrt_.GetRankedTensorType, tensor);
    if (layout != nullptr) type.layout = *layout;
    const auto element = type_with(kTypes, type.element);
    const size_t position = std::ranges::count(names, name) == 1
                                ? std::ranges::find(names, name) - names.begin()
                                : index;
    if (!element || position >= names.size()) throw Error("no such tensor");
    return {position,
            {ask(lrt_.CreateManagedTensorBufferFromRequirements, environment_.get(), &type,
                 ask(requirements, compiled_.get(), signature_, index)),
             lrt_.DestroyTensorBuffer},
            Tensor::zeros(*element,
                          {type.layout.dims.begin(), type.layout.dims.begin() + type.layout.rank})};
  }

  // A delegate's node is followed by the events inside it, if it tells of any, and those stand for
  // it.
  static records::Layers layers_of(const std::vector<ProfileEvent>& events) {
    records::Layers layers;
    std::string device = "CPU";
    bool follows_node = false;
    for (const ProfileEvent& event : events) {
      const std::string tag = event.tag == nullptr ? "" : event.tag;
      const bool is_node = event.kind == ProfileEvent::kOperator;
      if (!is_node && event.kind != ProfileEvent::kDelegateOperator &&
          event.kind != ProfileEvent::kProfiledDelegateOperator)
        continue;
      if (is_node) device = tag.starts_with("LITERT_") ? "GPU" : "CPU";
      if (!is_node && follows_node &&
          contains(lower_case(layers.back().kernel), device == "GPU" ? "litert_" : "xnnpack"))
        layers.pop_back();
      follows_node = is_node;
      const double start = layers.empty() ? 0 : layers.back().start_seconds + layers.back().seconds;
      layers.push_back({"", split(tag, '(').front(), tag, device, "", start,
                        1e-6 * static_cast<double>(event.elapsed_us)});
    }
    return layers;
  }

  const Api& lrt_ = api();
  PrintedLines printed_;
  bool is_gpu_;
  size_t signature_;
  records::Placement placement_;
  std::string bytes_;
  Owned environment_;
  Owned model_;
  Owned compiled_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Handle> input_buffers_;
  std::vector<Handle> output_buffers_;
  size_t output_count_ = 0;
};

}  // namespace

std::string litert_version() { return "ABI " + abi_of(api().library); }

std::string litert_gpu_accelerator() { return gpu_accelerator(make_environment(kCpu | kGpu)); }

std::unique_ptr<Session> open_litert(const Setup& setup) {
  return std::make_unique<CompiledModel>(setup);
}

}  // namespace flatout::engines::litert
