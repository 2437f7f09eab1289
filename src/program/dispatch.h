#pragma once

#include "cli/command_line.h"

namespace flatout::cli {

// Runs the command that the line names. Throws UsageError, and what the command throws.
ExitStatus dispatch(const std::vector<Command>& commands, Front& front, int argc, char** argv);

}  // namespace flatout::cli
