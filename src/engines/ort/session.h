#pragma once

#include "engines/session.h"

namespace flatout::engines::ort {

// With a limit on memory, one may exist at a time: the whole process shares the limited arena.
std::unique_ptr<Session> open_session(const Setup& setup, int stream);

// In Python.
std::vector<std::string> recipe(const Setup& setup);

}  // namespace flatout::engines::ort
