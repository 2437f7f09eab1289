#pragma once

#include <filesystem>
#include <string>

namespace flatout {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Without its byte order mark, and converted if that is UTF-16's, as PowerShell and Excel write.
std::string as_utf8(std::string bytes);

// A whole file, as above. Throws Error, naming the file, also past `most_bytes`.
std::string read_text_file(const std::filesystem::path& path, int64_t most_bytes);

}  // namespace flatout
