#pragma once

#include <map>
#include <optional>
#include <string>

namespace flatout::evidence {

// The options of a command as it was typed: "-t 4", "--fp16", "--shapes=x:1x3".
class CommandLine {
 public:
  explicit CommandLine(std::string_view arguments);

  // By the first of its names that is there, without dashes. Empty for a bare flag.
  std::optional<std::string> operator()(std::initializer_list<std::string_view> names) const;
  // Whether it is there, and is not 0 or false.
  bool is_on(std::initializer_list<std::string_view> names) const;
  int count(std::initializer_list<std::string_view> names) const;

 private:
  std::map<std::string, std::string, std::less<>> options_;
};

}  // namespace flatout::evidence
