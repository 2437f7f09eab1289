#pragma once

#include <filesystem>
#include <functional>

#include "records/evidence.h"

namespace flatout::commands {

struct ExplainOptions {
  std::vector<std::filesystem::path> files;  // Or folders.
  std::vector<std::filesystem::path> against;
  bool sketches = false;
  std::function<void(std::string_view doing, double done)> on_progress;
};

// Throws Error.
records::Explanation explain(const ExplainOptions& options);

}  // namespace flatout::commands
