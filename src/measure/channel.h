#pragma once

#include <functional>
#include <streambuf>
#include <vector>

#include "core/file.h"

namespace flatout::measure {

// The other end has gone.
class Disconnected : public Error {
 public:
  Disconnected() : Error("the other process has ended") {}
};

// One end of a socket, with small buffers, so that sending a tensor takes no copy of it.
class Channel : public std::streambuf {
 public:
  // `watch` is called some ten times a second while this waits. What it throws ends the wait.
  explicit Channel(File socket, std::function<void()> watch = {});

 protected:
  // These throw Disconnected.
  int_type underflow() override;
  int_type overflow(int_type byte) override;
  int sync() override;

 private:
  void await(int16_t event) const;

  File socket_;
  std::function<void()> watch_;
  std::vector<char> received_;
  std::vector<char> unsent_;
};

}  // namespace flatout::measure
