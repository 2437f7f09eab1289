#include "evidence/json_text.h"

namespace flatout::evidence {

bool is_shallow_json(std::string_view text) {
  constexpr int kMostDepth = 64;
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMostDepth; ++i) {
    const char letter = text[i];
    if (letter == '\\') ++i;
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
  }
  return depth <= kMostDepth;
}

std::string_view cause_of(const nlohmann::json::exception& error) {
  constexpr size_t kLongest = 200;
  const std::string_view message = error.what();
  return message.substr(message.find("] ") + 2, kLongest);
}

}  // namespace flatout::evidence
