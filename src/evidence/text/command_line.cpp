#include "evidence/text/command_line.h"

#include <utility>

#include "core/units.h"
#include "evidence/text/lines.h"

namespace flatout::evidence {
namespace {

// A backslash is a Windows path's, except in the shell's way to hold a quote: '\''.
std::string unquoted(std::string_view word) {
  std::string text;
  for (size_t i = 0; i < word.size(); ++i) {
    const bool holds_quote = word.substr(i).starts_with(R"('\'')");
    if (holds_quote || (word[i] != '"' && word[i] != '\'')) text += word[i];
    if (holds_quote) i += 3;
  }
  return text;
}

}  // namespace

CommandLine::CommandLine(std::string_view arguments) {
  static const Pattern word_pattern(R"((?:'[^']*'\\'|[^\s"']|"[^"]*"|'[^']*')+)");
  static const Pattern option_pattern(R"(^--?([a-zA-Z][\w-]*)(=?)(.*))");
  std::string* awaits_value = nullptr;
  for (const Match& match : word_pattern.find_all(arguments)) {
    std::string word = match.text(0);
    if (word.find_first_of("|>&;") == 0 || word.starts_with("2>")) break;
    word = unquoted(word);
    if (const auto option = option_pattern.find(word)) {
      std::string& value = options_[option->text(1)] = option->text(3);
      awaits_value = (*option)[2].empty() ? &value : nullptr;
    } else if (awaits_value != nullptr) {
      *std::exchange(awaits_value, nullptr) = word;
    }
  }
}

std::optional<std::string> CommandLine::operator()(
    std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const auto option = options_.find(name); option != options_.end()) return option->second;
  }
  return std::nullopt;
}

bool CommandLine::is_on(std::initializer_list<std::string_view> names) const {
  const std::string value = lower_case((*this)(names).value_or("0"));
  return value != "0" && value != "false";
}

int CommandLine::count(std::initializer_list<std::string_view> names) const {
  return count_in((*this)(names).value_or(""));
}

}  // namespace flatout::evidence
