#pragma once

#include "engines/library.h"
#include "engines/session.h"

// Two libraries run .tflite files, and share no function. Neither comes with headers, so each
// session's file declares what it calls.
namespace flatout::engines::litert {

// Both number the element types alike.
inline constexpr PerType<int> kTypes{1, 10, 19, 11, 9, 3, 7, 17, 2, 16, 4, 13, 6};

// LiteRT, from its wheel. Each throws Unavailable.
std::string litert_version();
std::string litert_gpu_accelerator();
std::unique_ptr<Session> open_litert(const Setup& setup);

// The classic TensorFlow Lite C library, which boards ship. Each throws Unavailable.
std::string classic_version(const Target& target);
std::unique_ptr<Session> open_classic(const Setup& setup);

// Both libraries give a bare status, and print the cause. This reads it back, where standard error
// is a file, as a worker's is.
class PrintedLines {
 public:
  PrintedLines();
  // Those since this was made.
  std::vector<std::string> lines() const;
  Error error(std::string_view action) const;

 private:
  int64_t start_;
};

}  // namespace flatout::engines::litert
