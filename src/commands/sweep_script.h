#pragma once

#include "commands/measuring.h"

namespace flatout::commands {

// A script for sh, or with the suffix .bat or .cmd for Windows, that runs the options' sweep with
// the vendors' tools and logs it for `explain`. Measures nothing. Throws UsageError or Error.
std::string sweep_script(const MeasureOptions& options, const std::filesystem::path& path);

}  // namespace flatout::commands
