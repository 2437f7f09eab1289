#pragma once

#include <filesystem>
#include <string>

namespace flatout {

// A whole file of UTF-8, less its byte order mark. Throws Error, naming the file, also for UTF-16
// and past `most_bytes`.
std::string read_text_file(const std::filesystem::path& path, int64_t most_bytes);

}  // namespace flatout
