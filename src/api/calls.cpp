#include "api/calls.h"

#include <map>

#include "cli/commands.h"

namespace flatout::api {
namespace {

// Its notes are in the document too.
class Caller : public cli::Front {
 public:
  explicit Caller(const Control& control) : control_(control) {}

  bool owns_process() const override { return false; }
  std::stop_token stop_token(const std::string& /*last_words*/) override { return control_.stop; }
  void show_progress(std::string_view doing, double done) override {
    if (control_.on_progress) control_.on_progress(doing, done);
  }
  void say(std::string_view /*message*/) override {}
  void print(const std::string& result) override { printed += result; }

  std::string printed;

 private:
  const Control& control_;
};

void give_paths(const cli::Command& command, std::span<const std::filesystem::path> paths) {
  for (const cli::Argument& argument : command.arguments) {
    if (argument.name.starts_with('-')) continue;
    if (paths.empty()) throw UsageError("{} needs {}", command.name, argument.name);
    const auto own = paths.first(argument.kind == cli::Argument::Kind::kMany ? paths.size() : 1);
    give(argument, {own.begin(), own.end()});
    paths = paths.subspan(own.size());
  }
  if (!paths.empty()) throw UsageError("{} takes no {}", command.name, paths.front().string());
}

}  // namespace

void give_options(const std::vector<cli::Argument>& arguments, const Options& options) {
  std::map<std::string, std::vector<std::string>> texts;
  for (const auto& [name, text] : options) texts["--" + name].push_back(text);
  for (const cli::Argument& argument : arguments) {
    if (const auto given = texts.extract(argument.name)) give(argument, given.mapped());
  }
  if (!texts.empty()) throw UsageError("there is no option '{}'", texts.begin()->first.substr(2));
}

}  // namespace flatout::api

std::string flatout::v1::call(std::string_view command,
                              const std::vector<std::filesystem::path>& paths,
                              const Options& options, const Control& control) {
  return api::for_caller([&] {
    const std::vector<cli::Command> commands = cli::all_commands();
    const auto found = std::ranges::find(commands, command, &cli::Command::name);
    if (found == commands.end()) throw UsageError("there is no command '{}'", command);
    api::give_paths(*found, paths);
    api::give_options(found->arguments, options);
    if (std::ranges::count(options, "emit-script", &Options::value_type::first) == 0)
      api::give_options(found->arguments, {{"json", "true"}});
    api::Caller caller(control);
    found->run(caller);
    return caller.printed;
  });
}
