#include "engines/ort/session.h"

#include <fmt/ranges.h>

#include "core/clock.h"
#include "core/denormals.h"
#include "core/file.h"
#include "core/machine.h"
#include "core/quoting.h"
#include "core/scratch_folder.h"
#include "core/units.h"
#include "engines/ort/nvidia.h"
#include "engines/ort/providers.h"
#include "evidence/ort_profile.h"
#include "graph/onnx/types.h"
#include "records/placement.h"

namespace flatout::engines::ort {
namespace {

using Value = std::shared_ptr<OrtValue>;

constexpr const char* kAffinities = "session.intra_op_thread_affinities";

std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

// Processors for all but the calling thread, which are counted from 1.
std::string affinities(int threads, int stream) {
  const std::vector<int> allowed = allowed_processors();
  std::vector<int> chosen;
  for (int i = 1; i < threads; ++i) {
    chosen.push_back(allowed[(stream * threads + i) % allowed.size()] + 1);
  }
  return fmt::format("{}", fmt::join(chosen, ";"));
}

// A device's memory is not the host's, and WebGPU computes wrongly from the environment's.
bool has_limited_arena(const Setup& setup) {
  return setup.activation_bytes > 0 && setup.target.device == "cpu";
}

Options session_entries(const Setup& setup, int stream) {
  const Target& target = setup.target;
  Options entries = target.options;
  std::erase_if(entries, [](const auto& entry) { return !is_session_key(entry.first); });
  if (const auto spin = target.option("spin")) entries["session.intra_op.allow_spinning"] = *spin;
  if (target.option("denormals") == "flush") entries.emplace("session.set_denormal_as_zero", "1");
  const int threads = target.threads_a_stream().value_or(1);
  if (target.flag("pin") == true && threads > 1) entries[kAffinities] = affinities(threads, stream);
  if (has_limited_arena(setup)) {
    entries.insert({{"session.use_env_allocators", "1"}, {"session.force_spinning_stop", "1"}});
  }
  return entries;
}

// The arena of all sessions that ask for the environment's, while the result lives.
std::shared_ptr<void> limit_arena(const Setup& setup,
                                  const std::shared_ptr<OrtMemoryInfo>& memory) {
  const OrtApi& ort = api();
  // The arena holds the weights too, some padded to whole vectors. Those it takes beside its
  // regions, unchecked, and if they push it past its limit it has none any more. So they have room
  // of their own.
  const int64_t model_bytes =
      setup.bytes ? std::ssize(*setup.bytes) : File::open_input(setup.model.path).size();
  const int64_t region_bytes = static_cast<int64_t>(setup.activation_bytes) + kMegabyte;
  const int64_t limit_bytes = region_bytes + 4 * model_bytes + 8 * kMegabyte;
  // One large region fragments least, and its pages cost nothing until they are touched.
  const auto first_region =
      static_cast<int>(std::min<int64_t>(region_bytes, INT32_MAX) / 4096 * 4096);
  const auto arena = create(ort.ReleaseArenaCfg, ort.CreateArenaCfg,
                            static_cast<size_t>(limit_bytes), 0, first_region, -1);
  check(ort.CreateAndRegisterAllocator(shared_environment(), memory.get(), arena.get()));
  return {nullptr, [&ort, memory](void*) {
            ort.ReleaseStatus(ort.UnregisterAllocator(shared_environment(), memory.get()));
          }};
}

class OrtStream : public Session {
 public:
  OrtStream(const Setup& setup, int stream)
      : target_(setup.target),
        flushes_(target_.option("denormals") == "flush"),
        output_names_(setup.model.outputs),
        results_(output_names_.size()),
        stop_(setup.stop),
        on_stop_(stop_,
                 [this] { ort_.ReleaseStatus(ort_.RunOptionsSetTerminate(run_options_.get())); }) {
    for (const graph::InputSpec& input : setup.model.inputs) input_names_.push_back(input.name);
    input_pointers_ = pointers_to(input_names_);
    // The profile of the first call tells where each node runs, and in what type.
    const bool is_in_doubt = target_.device != "cpu" || setup.model.precision != "fp32";
    open(setup, stream, stream == 0 && (setup.profiled || is_in_doubt));
    if (target_.device != "cpu" && profile_folder_) setup_ = setup;
  }
  ~OrtStream() override { release_results(); }

  void set_inputs(const Tensors& inputs) override {
    inputs_.clear();
    values_.clear();
    value_pointers_.clear();
    for (size_t i = 0; i < inputs.size(); ++i) {
      values_.push_back(wrap(inputs_.emplace_back(inputs[i].as(input_type(i)))));
      value_pointers_.push_back(values_.back().get());
    }
  }

  void run() override {
    release_results();
    const FlushDenormals flush(flushes_);
    OrtStatus* status =
        ort_.Run(session_.get(), run_options_.get(), input_pointers_.data(), value_pointers_.data(),
                 value_pointers_.size(), output_pointers_.data(), results_.size(), results_.data());
    if (status != nullptr && stop_.stop_requested()) {
      ort_.ReleaseStatus(status);
      throw Cancelled();
    }
    check(status);
  }

  // Sequences, maps and strings come as empty tensors.
  Tensors outputs() override {
    Tensors tensors;
    for (OrtValue* result : results_) {
      Tensor& tensor = tensors.emplace_back(Tensor{.dims = {0}});
      int is_tensor = 0;
      if (result != nullptr) check(ort_.IsTensor(result, &is_tensor));
      if (is_tensor == 0) continue;
      const auto info =
          create(ort_.ReleaseTensorTypeAndShapeInfo, ort_.GetTensorTypeAndShape, result);
      const auto type = type_of(info.get());
      if (!type) continue;
      size_t rank = 0;
      check(ort_.GetDimensionsCount(info.get(), &rank));
      Dims dims(rank);
      check(ort_.GetDimensions(info.get(), dims.data(), rank));
      void* data = nullptr;
      check(ort_.GetTensorMutableData(result, &data));
      tensor = Tensor::view(*type, dims, nullptr, data);
    }
    return tensors;
  }

  records::Placement placement() override {
    records::Placement placement{provider_.device_name, provider_.kind, version(), "fp32",
                                 target_.threads_a_stream().value_or(0) * target_.streams()};
    if (!profile_folder_) return placement;
    records::Layers layers = end_profile().back();
    stop_tracing(layers);
    if (provider_.name != "CPU") {
      records::count_fallback(layers, provider_.name, placement);
      std::erase_if(layers, [&](const auto& layer) { return layer.device != provider_.name; });
      if (placement.accelerator_parts == 0) throw fell_back(placement);
    }
    placement.precision =
        provider_.precision.empty() ? records::main_precision(layers) : provider_.precision;
    if (target_.device == "tensorrt") read_tensorrt_warnings(target_, provider_, placement);
    return placement;
  }

  records::Copies copies() override {
    if (provider_.kind == records::DeviceKind::kCpu) return {};
    const auto binding = create(ort_.ReleaseIoBinding, ort_.CreateIoBinding, session_.get());
    // Binding a host tensor copies it to the device that reads it.
    records::Copies copies{least_seconds([&] {
      for (size_t i = 0; i < values_.size(); ++i) {
        check(ort_.BindInput(binding.get(), input_pointers_[i], value_pointers_[i]));
      }
      if (has_api(11)) check(api(11).SynchronizeBoundInputs(binding.get()));
    })};
    try {
      copies.out_seconds = time_download(binding.get());
    } catch (const Error&) {
      // Only recent libraries, and only for plugin providers, copy a tensor on request.
      return copies;
    }
    return copies;
  }

  std::vector<records::Layers> profile(int calls) override {
    for (int i = 0; i < calls; ++i) run();
    std::vector<records::Layers> all = end_profile();
    all.erase(all.begin(), all.end() - std::min<int64_t>(calls, std::ssize(all)));
    return all;
  }

 private:
  void open(const Setup& setup, int stream, bool is_profiled) {
    const auto options = make_options(setup, stream);
    if (is_profiled)
      check(ort_.EnableProfiling(options.get(), (profile_folder_.emplace().path() / "p").c_str()));
    // ONNX Runtime would leave the calling thread flushing for good.
    const FlushDenormals flush(flushes_);
    session_ = setup.bytes
                   ? create(ort_.ReleaseSession, ort_.CreateSessionFromArray, shared_environment(),
                            setup.bytes->data(), setup.bytes->size(), options.get())
                   : create(ort_.ReleaseSession, ort_.CreateSession, shared_environment(),
                            setup.model.path.c_str(), options.get());
  }

  // A build that traces the GPU's kernels goes on tracing for as long as the session lives.
  void stop_tracing(const records::Layers& layers) {
    const std::optional<Setup> setup = std::exchange(setup_, std::nullopt);
    const bool is_traced = std::ranges::any_of(
        layers, [](const auto& layer) { return layer.device == "CUDA" && !layer.is_launch; });
    if (!setup || !is_traced) return;
    release_results();
    session_.reset();
    open(*setup, 0, false);
    run();
  }

  std::shared_ptr<OrtSessionOptions> make_options(const Setup& setup, int stream) {
    auto options = create(ort_.ReleaseSessionOptions, ort_.CreateSessionOptions);
    check(ort_.SetIntraOpNumThreads(options.get(), target_.threads_a_stream().value_or(0)));
    for (const auto& [key, value] : session_entries(setup, stream)) {
      check(ort_.AddSessionConfigEntry(options.get(), key.c_str(), value.c_str()));
    }
    if (target_.flag("optimize") == false) {
      check(ort_.SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
    }
    if (has_limited_arena(setup)) {
      arena_ = limit_arena(setup, memory_);
      // A pattern would reserve a second copy of the activations for each size of tile.
      check(ort_.DisableMemPattern(options.get()));
    }
    provider_ = append_provider(setup, options.get());
    return options;
  }

  std::vector<records::Layers> end_profile() {
    OrtAllocator* allocator = default_allocator();
    char* path = nullptr;
    check(ort_.SessionEndProfiling(session_.get(), allocator, &path));
    const std::string kept_path = path;
    allocator->Free(allocator, path);
    evidence::Input input(kept_path);
    profile_folder_.reset();
    auto calls = evidence::read_ort_profile(input).calls;
    if (calls.empty()) throw Error("ONNX Runtime's profile holds no call");
    return calls;
  }

  static Error fell_back(const records::Placement& placement) {
    return Error("its provider took none of the model's nodes, so {} ran elsewhere",
                 counted(placement.fallback_layers, "layer"));
  }

  double time_download(OrtIoBinding* binding) {
    const OrtApi& ort = api(23);
    std::vector<const OrtMemoryInfo*> homes(results_.size());
    check(ort.SessionGetMemoryInfoForOutputs(session_.get(), homes.data(), homes.size()));
    for (size_t i = 0; i < homes.size(); ++i) {
      check(ort.BindOutputToDevice(binding, output_pointers_[i], homes[i]));
    }
    check(ort.RunWithBinding(session_.get(), nullptr, binding));
    OrtAllocator* allocator = default_allocator();
    OrtValue** bound = nullptr;
    size_t count = 0;
    check(ort.GetBoundOutputValues(binding, allocator, &bound, &count));
    std::vector<Value> on_device;
    on_device.reserve(count);
    for (size_t i = 0; i < count; ++i) on_device.emplace_back(bound[i], ort.ReleaseValue);
    allocator->Free(allocator, static_cast<void*>(bound));
    // The first copy also waits for the computation.
    return least_seconds([&] {
      for (size_t i = 0; i < count; ++i) {
        const OrtValue* from = on_device[i].get();
        check(ort.CopyTensors(shared_environment(), &from, &results_[i], nullptr, 1));
      }
    });
  }

  OrtAllocator* default_allocator() const {
    OrtAllocator* allocator = nullptr;
    check(ort_.GetAllocatorWithDefaultOptions(&allocator));
    return allocator;
  }

  std::optional<ElementType> type_of(const OrtTensorTypeAndShapeInfo* info) const {
    ONNXTensorElementDataType code{};
    check(ort_.GetTensorElementType(info, &code));
    return type_with(graph::kOnnxTypes, static_cast<int>(code));
  }

  // A widened model's differs from the file's.
  ElementType input_type(size_t index) const {
    const auto type =
        create(ort_.ReleaseTypeInfo, ort_.SessionGetInputTypeInfo, session_.get(), index);
    const OrtTensorTypeAndShapeInfo* info = nullptr;
    check(ort_.CastTypeInfoToTensorInfo(type.get(), &info));
    return type_of(info).value();
  }

  Value wrap(const Tensor& tensor) const {
    return create(ort_.ReleaseValue, ort_.CreateTensorWithDataAsOrtValue, memory_.get(),
                  tensor.data.get(), tensor.bytes(), tensor.dims.data(), tensor.dims.size(),
                  static_cast<ONNXTensorElementDataType>(code_of(graph::kOnnxTypes, tensor.type)));
  }

  void release_results() {
    for (OrtValue*& result : results_) ort_.ReleaseValue(std::exchange(result, nullptr));
  }

  const OrtApi& ort_ = api();
  Target target_;
  bool flushes_;
  Provider provider_;
  std::optional<ScratchFolder> profile_folder_;
  std::optional<Setup> setup_;  // Until it is known that the session needn't be opened again.
  std::shared_ptr<OrtMemoryInfo> memory_ = create(ort_.ReleaseMemoryInfo, ort_.CreateCpuMemoryInfo,
                                                  OrtArenaAllocator, OrtMemTypeDefault);
  std::shared_ptr<void> arena_;
  std::shared_ptr<OrtSession> session_;
  std::shared_ptr<OrtRunOptions> run_options_ =
      create(ort_.ReleaseRunOptions, ort_.CreateRunOptions);

  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  std::vector<const char*> input_pointers_;
  std::vector<const char*> output_pointers_ = pointers_to(output_names_);
  Tensors inputs_;
  std::vector<Value> values_;
  std::vector<const OrtValue*> value_pointers_;
  std::vector<OrtValue*> results_;

  std::stop_token stop_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace

std::unique_ptr<Session> open_session(const Setup& setup, int stream) {
  return std::make_unique<OrtStream>(setup, stream);
}

std::vector<std::string> recipe(const Setup& setup) {
  const Target& target = setup.target;
  std::vector<std::string> lines{"import onnxruntime", "options = onnxruntime.SessionOptions()"};
  if (const auto threads = target.threads_a_stream())
    lines.push_back(fmt::format("options.intra_op_num_threads = {}", *threads));
  if (target.flag("optimize") == false) {
    lines.emplace_back(
        "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL");
  }
  Options entries = session_entries(setup, 0);
  // All sessions take these options, and would crowd onto the first one's cores.
  if (target.flag("pin") == true && target.streams() > 1 && entries.erase(kAffinities) > 0)
    lines.push_back(
        fmt::format("# To pin its threads, give each session its own {}.", kAffinities));
  for (const auto& [key, value] : entries) {
    lines.push_back(fmt::format("options.add_session_config_entry({}, {})", python_string(key),
                                python_string(value)));
  }
  const std::string providers = python_providers(setup, lines);
  const std::string session = fmt::format("onnxruntime.InferenceSession({}, options{})",
                                          python_string(setup.model.path), providers);
  lines.push_back(
      target.streams() == 1
          ? "session = " + session
          : fmt::format("sessions = [{} for _ in range({})]  # Call each from its own thread.",
                        session, target.streams()));
  return lines;
}

}  // namespace flatout::engines::ort
