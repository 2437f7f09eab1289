#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>

// Users' text, to stay text in the code that is printed for them.
namespace flatout {

inline std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           std::string_view("_-+=.,/:").contains(static_cast<char>(byte));
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

inline std::string python_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const bool is_special =
        static_cast<unsigned char>(letter) < ' ' || letter == '"' || letter == '\\';
    quoted += is_special ? fmt::format("\\x{:02x}", letter) : std::string(1, letter);
  }
  return quoted + '"';
}

// Of a map from strings to strings.
template <class Map>
std::string python_dict(const Map& entries) {
  std::string text;
  for (const auto& [key, value] : entries)
    text += (text.empty() ? "" : ", ") + python_string(key) + ": " + python_string(value);
  return "{" + text + "}";
}

}  // namespace flatout
