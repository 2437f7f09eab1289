#include "engines/ort/session.h"

#include <onnxruntime_c_api.h>

#include <cstdlib>

#include "core/denormals.h"
#include "core/shared_library.h"
#include "core/units.h"

namespace flatout::engines::ort {
namespace {

// ONNX Runtime 1.10: the oldest with all that is called here, so that a board's own library loads.
constexpr uint32_t kApiVersion = 10;

const OrtApi& api() {
  static const OrtApi* const loaded = [] {
    // NOLINTBEGIN(concurrency-mt-unsafe): this runs once, while the other threads only wait.
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    const char* chosen = std::getenv("FLATOUT_ONNXRUNTIME");
    // NOLINTEND(concurrency-mt-unsafe)
    try {
      void* entry =
          load_symbol(chosen != nullptr ? chosen : "libonnxruntime.so.1", "OrtGetApiBase");
      const OrtApi* table =
          reinterpret_cast<decltype(&OrtGetApiBase)>(entry)()->GetApi(kApiVersion);
      if (table == nullptr) throw Error("it is older than 1.{}", kApiVersion);
      return table;
    } catch (const Error& error) {
      throw Error(
          "it needs ONNX Runtime, which did not load: {}. 'pip install onnxruntime' has it: "
          "set FLATOUT_ONNXRUNTIME to its capi/libonnxruntime.so.*",
          error.what());
    }
  }();
  return *loaded;
}

void check(OrtStatus* status) {
  if (status == nullptr) return;
  std::string message = api().GetErrorMessage(status);
  api().ReleaseStatus(status);
  std::ranges::replace(message, '\n', ' ');
  for (const char* words : {"Available memory of", "Failed to allocate", "bad_alloc"}) {
    if (message.find(words) != std::string::npos) {
      throw OutOfMemory("ONNX Runtime ran out of memory");
    }
  }
  throw Error("ONNX Runtime says: {}", message);
}

// Calls a function whose last argument receives a new object.
template <class Object, class Create, class... Arguments>
std::shared_ptr<Object> create(void (*release)(Object*), Create function, Arguments... arguments) {
  Object* object = nullptr;
  check(function(arguments..., &object));
  return {object, release};
}

}  // namespace

struct Session::Objects {
  std::shared_ptr<OrtEnv> environment;
  std::shared_ptr<OrtMemoryInfo> memory;
  std::shared_ptr<OrtSession> session;
};

void load_library() { api(); }

double Session::overhead_bytes(const graph::OnnxModel& model) {
  return static_cast<double>(4 * model.bytes + 32 * kMegabyte);
}

Session::Session(const graph::OnnxModel& model, int threads, double activation_bytes,
                 std::stop_token stop)
    : objects_(std::make_unique<Objects>()),
      input_name_(model.inputs.front().name),
      output_name_(model.outputs.front().name),
      stop_(std::move(stop)) {
  const OrtApi& ort = api();
  auto& [environment, memory, session] = *objects_;
  environment = create(ort.ReleaseEnv, ort.CreateEnv, ORT_LOGGING_LEVEL_FATAL, "flatout");
  check(ort.DisableTelemetryEvents(environment.get()));
  memory =
      create(ort.ReleaseMemoryInfo, ort.CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault);

  // The arena holds the weights too, some padded to whole vectors.
  const int64_t limit_bytes = static_cast<int64_t>(activation_bytes) + 2 * model.bytes + kMegabyte;
  // One large region fragments least, and its pages cost nothing until they are touched.
  const auto first_region =
      static_cast<int>(std::min<int64_t>(limit_bytes, INT32_MAX) / 4096 * 4096);
  const auto arena = create(ort.ReleaseArenaCfg, ort.CreateArenaCfg,
                            static_cast<size_t>(limit_bytes), 0, first_region, -1);
  check(ort.CreateAndRegisterAllocator(environment.get(), memory.get(), arena.get()));

  const auto options = create(ort.ReleaseSessionOptions, ort.CreateSessionOptions);
  check(ort.SetIntraOpNumThreads(options.get(), threads));
  // A pattern would reserve a second copy of the activations for each size of tile.
  check(ort.DisableMemPattern(options.get()));
  for (const char* key : {"session.use_env_allocators", "session.set_denormal_as_zero",
                          "session.force_spinning_stop"}) {
    check(ort.AddSessionConfigEntry(options.get(), key, "1"));
  }
  const std::string bytes = graph::serialize_with_free_sizes(model);
  // ONNX Runtime would leave the calling thread flushing for good.
  const FlushDenormals flush;
  session = create(ort.ReleaseSession, ort.CreateSessionFromArray, environment.get(), bytes.data(),
                   bytes.size(), options.get());
}

Session::~Session() = default;

Tensor Session::run(const Tensor& input) {
  const OrtApi& ort = api();
  size_t bytes = sizeof(float);
  for (const int64_t dim : input.dims) bytes *= dim;
  const auto given = create(ort.ReleaseValue, ort.CreateTensorWithDataAsOrtValue,
                            objects_->memory.get(), input.data.get(), bytes, input.dims.data(),
                            input.dims.size(), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  const auto options = create(ort.ReleaseRunOptions, ort.CreateRunOptions);
  const std::stop_callback on_stop(
      stop_, [&] { ort.ReleaseStatus(ort.RunOptionsSetTerminate(options.get())); });

  const OrtValue* given_value = given.get();
  const char* input_name = input_name_.c_str();
  const char* output_name = output_name_.c_str();
  std::shared_ptr<OrtValue> result;
  try {
    const FlushDenormals flush;
    result = create(ort.ReleaseValue, ort.Run, objects_->session.get(), options.get(), &input_name,
                    &given_value, 1, &output_name, 1);
  } catch (const Error&) {
    if (stop_.stop_requested()) throw Cancelled();
    throw;
  }

  const auto info =
      create(ort.ReleaseTensorTypeAndShapeInfo, ort.GetTensorTypeAndShape, result.get());
  size_t rank = 0;
  check(ort.GetDimensionsCount(info.get(), &rank));
  graph::Ints dims(rank);
  check(ort.GetDimensions(info.get(), dims.data(), rank));
  void* data = nullptr;
  check(ort.GetTensorMutableData(result.get(), &data));
  return {dims, std::shared_ptr<float>(result, static_cast<float*>(data))};
}

}  // namespace flatout::engines::ort
