#pragma once

#include "core/units.h"
#include "engines/session.h"

namespace flatout::engines::openvino {

// Options in capitals are OpenVINO's own, and are passed through.
inline bool is_property(const std::string& key) { return key == upper_case(key); }

// Requests on one compiled model.
Sessions open_sessions(const Setup& setup);

// In Python.
std::vector<std::string> recipe(const Setup& setup);

}  // namespace flatout::engines::openvino
