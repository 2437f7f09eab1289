#include "cli/commands.h"
#include "core/error.h"

namespace flatout::cli {
namespace {

bool parse_truth(const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0") return false;
  throw UsageError("'{}' is not true or false", text);
}

}  // namespace

Argument flag(std::string name, std::string help, bool& is_set) {
  return {std::move(name), "", std::move(help),
          [&is_set](const std::string& text) { is_set = parse_truth(text); },
          Argument::Kind::kFlag};
}

void give(const Argument& argument, const std::vector<std::string>& texts) {
  try {
    if (texts.size() > 1 && argument.kind == Argument::Kind::kOne)
      throw UsageError("it takes one value");
    for (const std::string& text : texts) argument.take(text);
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", argument.name, error.what());
  }
}

std::vector<Command> all_commands() {
  return {run_command(),  inspect_command(), devices_command(), bench_command(),
          tune_command(), mix_command(),     explain_command(), demo_command()};
}

}  // namespace flatout::cli
