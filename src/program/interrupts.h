#pragma once

#include <stop_token>
#include <string>

namespace flatout::cli {

// From now on Ctrl-C, SIGTERM and SIGHUP ask the work to stop instead of killing it. If it takes
// seconds to, or a second signal comes, die_of_interrupt() is called for it. Call before any thread
// starts. `last_words` is the line that is then printed.
std::stop_token stop_on_interrupt(std::string last_words);

// Ends the process by the signal that asked for the stop, so that a shell's loop ends too.
[[noreturn]] void die_of_interrupt();

}  // namespace flatout::cli
