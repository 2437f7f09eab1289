#pragma once

#include "cli/command_line.h"

// Each owns the options that its arguments fill in.
namespace flatout::cli {

Command run_command();
Command inspect_command();
Command devices_command();
Command bench_command();
Command tune_command();
Command mix_command();
Command explain_command();
Command demo_command();

std::vector<Command> all_commands();

}  // namespace flatout::cli
