#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace flatout {

// A failure whose message is written for the user: it names the file or setting, and the cause.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

// The request itself is malformed, whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The caller asked for the work to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("interrupted") {}
};

}  // namespace flatout
