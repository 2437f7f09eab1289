#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <vector>

#include "engines/library.h"
#include "engines/target.h"

// ONNX Runtime's headers stay behind engine.h.
namespace flatout::engines::ort {

// Each throws Unavailable if the library doesn't load.
const SharedLibrary& library();
std::string version();
bool has_api(uint32_t minor_version);
// Ask for the oldest that has what is called, so that a board's own library serves.
const OrtApi& api(uint32_t minor_version = 10);

// The one that a process can have. Its log is kept, not printed.
OrtEnv* shared_environment();
// Those since the last call. Providers only warn where they do something else than was asked.
std::vector<std::string> take_warnings();

// Throws OutOfMemory or Error.
void check(OrtStatus* status);

// Calls a function whose last argument receives a new object.
template <class Object, class Create, class... Arguments>
std::shared_ptr<Object> create(void (*release)(Object*), Create function, Arguments... arguments) {
  Object* object = nullptr;
  check(function(arguments..., &object));
  return {object, release};
}

}  // namespace flatout::engines::ort
