#pragma once

#include <string>

namespace flatout {

// Opens `library` (a path, or a name looked for in lib/ beside the program's bin/ and then among
// the system's libraries) for the rest of the process, and returns the address of `symbol`.
// Throws Error with the loader's reason.
void* load_symbol(const std::string& library, const char* symbol);

}  // namespace flatout
