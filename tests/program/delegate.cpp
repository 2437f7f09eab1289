// An external TensorFlow Lite delegate that hands over the XNNPACK of the library named by its
// option `from`, which is a real delegate. With `takes=nothing` it is one that claims no node.

#include <array>
#include <map>
#include <string>

#include "core/shared_library.h"
#include "engines/litert/classic_api.h"

using flatout::engines::litert::classic::Context;
using flatout::engines::litert::classic::Delegate;

namespace {

// Those that XNNPACK made, each with its deleter.
std::map<Delegate*, void (*)(Delegate*)>& made() {
  static std::map<Delegate*, void (*)(Delegate*)> delegates;
  return delegates;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*)) {
  std::map<std::string, std::string> options;
  for (size_t i = 0; i < count; ++i) options[keys[i]] = values[i];
  static Delegate idle{.prepare = [](Context*, Delegate*) { return 0; }};
  if (options["takes"] == "nothing") return &idle;
  if (options["from"].empty()) {
    report_error("the test delegate needs from=LIBRARY");
    return nullptr;
  }
  if (options.size() > options.count("from") + options.count("takes")) {
    report_error("the test delegate was given an option that it does not have");
    return nullptr;
  }
  // Its options start with the threads, then flags, of which these allow both kinds of 8 bits.
  const std::array<uint32_t, 64> xnnpack_options{1, 3};
  const flatout::SharedLibrary library(options["from"]);
  Delegate* delegate =
      library.get<Delegate*(const void*)>("TfLiteXNNPackDelegateCreate")(xnnpack_options.data());
  made()[delegate] = library.get<void(Delegate*)>("TfLiteXNNPackDelegateDelete");
  return delegate;
}

extern "C" [[gnu::visibility("default")]] void tflite_plugin_destroy_delegate(Delegate* delegate) {
  if (const auto own = made().extract(delegate)) own.mapped()(delegate);
}
