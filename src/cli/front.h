#pragma once

#include <stop_token>
#include <string>

namespace flatout::cli {

// Whoever has given a command: a person at a terminal, or a program through the library.
class Front {
 public:
  virtual ~Front() = default;

  virtual bool owns_process() const = 0;
  // Called before any thread starts. A terminal prints `last_words` if it ends by an interrupt.
  virtual std::stop_token stop_token(const std::string& last_words) = 0;
  // Called often. `doing` may be empty.
  virtual void show_progress(std::string_view doing, double done) = 0;
  // A remark beside the result.
  virtual void say(std::string_view message) = 0;
  virtual void print(const std::string& result) = 0;
};

}  // namespace flatout::cli
