#pragma once

#include <stop_token>

namespace flatout::cli {

// From now on Ctrl-C, SIGTERM and SIGHUP ask the work to stop instead of killing it; a second one
// kills. Call before any thread starts.
std::stop_token stop_on_interrupt();

// Ends the process by the signal that asked for the stop, so that a shell's loop ends too.
[[noreturn]] void die_of_interrupt();

}  // namespace flatout::cli
