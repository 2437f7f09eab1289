#pragma once

#include <openvino/c/openvino.h>

#include <memory>
#include <vector>

#include "engines/library.h"

// The function of that name in the opened library. It is the C interface, because the C++ one ties
// a build to one release.
#define FLATOUT_OV(name)                                                  \
  [] {                                                                    \
    static auto* const function = library().get<decltype(::name)>(#name); \
    return function;                                                      \
  }()

// OpenVINO's headers stay behind engine.h.
namespace flatout::engines::openvino {

// Throws Unavailable.
const SharedLibrary& library();
std::string version();

// Throws Cancelled, OutOfMemory or Error.
void check(ov_status_e status);

// Calls a function whose last argument receives a new object.
template <class Object, class Create, class... Arguments>
std::shared_ptr<Object> create(void (*release)(Object*), Create function, Arguments... arguments) {
  Object* object = nullptr;
  check(function(arguments..., &object));
  return {object, release};
}

// Calls a function whose last argument receives a text. Empty if it fails.
template <class Get, class... Arguments>
std::string get_text(Get function, Arguments... arguments) {
  char* text = nullptr;
  if (function(arguments..., &text) != OK) return "";
  std::string copy = text;
  FLATOUT_OV(ov_free)(text);
  return copy;
}

using Core = std::shared_ptr<ov_core_t>;

Core make_core();
// As OpenVINO names them: "CPU", "GPU.1".
std::vector<std::string> available_devices(const Core& core);
// Throws Unavailable unless the core has `device`.
std::string full_name(const Core& core, const std::string& device);

}  // namespace flatout::engines::openvino
