#include "engines/ort/api.h"

#include <mutex>

#include "core/environment.h"
#include "core/units.h"
#include "engines/session.h"

namespace flatout::engines::ort {
namespace {

constexpr LibraryHome kHome{"ONNX Runtime",     "FLATOUT_ONNXRUNTIME", "onnxruntime",
                            "onnxruntime/capi", "libonnxruntime.so",   "libonnxruntime.so.1"};

const OrtApiBase& base() {
  static const OrtApiBase* const table = library().get<decltype(OrtGetApiBase)>("OrtGetApiBase")();
  return *table;
}

struct Log {
  std::mutex mutex;
  std::vector<std::string> warnings;
};

void keep_warning(void* log, OrtLoggingLevel /*level*/, const char* /*category*/,
                  const char* /*id*/, const char* /*place*/, const char* message) {
  constexpr size_t kMostKept = 4096;
  auto& [mutex, warnings] = *static_cast<Log*>(log);
  const std::scoped_lock lock(mutex);
  if (warnings.size() < kMostKept) warnings.emplace_back(message);
}

// Never destroyed: the library may log while the process exits.
Log& shared_log() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

const SharedLibrary& library() {
  static const SharedLibrary loaded = [] {
    set_environment("ORT_DISABLE_TELEMETRY", "1");
    return kHome.open();
  }();
  return loaded;
}

std::string version() { return base().GetVersionString(); }

bool has_api(uint32_t minor_version) {
  static const std::vector<std::string> numbers = split(version(), '.');
  return numbers.size() > 1 && (numbers[0] != "1" || std::stoul(numbers[1]) >= minor_version);
}

const OrtApi& api(uint32_t minor_version) {
  const OrtApi* table = has_api(minor_version) ? base().GetApi(minor_version) : nullptr;
  if (table != nullptr) return *table;
  throw kHome.unfit(fmt::format("is {}, and this needs 1.{} or later", version(), minor_version));
}

OrtEnv* shared_environment() {
  static OrtEnv* const environment = [] {
    OrtEnv* made = nullptr;
    check(api().CreateEnvWithCustomLogger(keep_warning, &shared_log(), ORT_LOGGING_LEVEL_WARNING,
                                          "flatout", &made));
    check(api().DisableTelemetryEvents(made));
    return made;
  }();
  return environment;
}

std::vector<std::string> take_warnings() {
  const std::scoped_lock lock(shared_log().mutex);
  return std::exchange(shared_log().warnings, {});
}

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const std::string message = api().GetErrorMessage(status);
  api().ReleaseStatus(status);
  for (const char* words : {"Available memory of", "Failed to allocate", "bad_alloc",
                            "out of memory", "ALLOC_FAILED"}) {
    if (contains(message, words)) throw OutOfMemory("ONNX Runtime ran out of memory");
  }
  throw Error("ONNX Runtime says: {}", without_source_places(message));
}

}  // namespace flatout::engines::ort
