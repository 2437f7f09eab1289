#pragma once

#include <string>
#include <vector>

#include "core/error.h"

namespace flatout::engines::litert {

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
