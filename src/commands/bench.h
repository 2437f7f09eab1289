#pragma once

#include "commands/measuring.h"

namespace flatout::commands {

struct BenchOptions : MeasureOptions {
  bool profile = false;
  std::optional<std::filesystem::path> plan;  // Is measured, beside any targets.
  std::optional<std::filesystem::path> baseline;
  std::optional<double> most_slowdown;
};

// A stop gives the rows measured by then. Throws UsageError; or Cancelled or Error before there
// are any rows.
records::BenchRecord bench(BenchOptions options);

}  // namespace flatout::commands
