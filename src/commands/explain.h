#pragma once

#include <filesystem>

#include "records/evidence.h"

namespace flatout::commands {

struct ExplainOptions {
  std::vector<std::filesystem::path> files;  // Or folders.
  std::vector<std::filesystem::path> against;
};

// Throws Error.
records::Explanation explain(const ExplainOptions& options);

}  // namespace flatout::commands
