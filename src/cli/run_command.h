#pragma once

#include "cli/command_line.h"
#include "commands/run.h"

namespace flatout::cli {

// All of `run` but its files.
std::vector<Argument> run_arguments(commands::RunOptions& options);

}  // namespace flatout::cli
