#include "program/dispatch.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "core/error.h"

namespace flatout::cli {
namespace {

void declare(const Argument& argument, CLI::App& app) {
  if (argument.kind == Argument::Kind::kFlag) {
    app.add_flag(argument.name, argument.help);
    return;
  }
  CLI::Option& option = *app.add_option(argument.name, CLI::callback_t(), argument.help);
  option.type_name(argument.type)->required(option.get_positional());
  if (argument.kind != Argument::Kind::kMany) return;
  option.take_all();
  if (option.get_positional()) option.expected(1, -1)->allow_extra_args();
}

}  // namespace

ExitStatus dispatch(const std::vector<Command>& commands, Front& front, int argc, char** argv) {
  CLI::App app("flatout runs neural networks as fast as the machine allows.", "flatout");
  app.set_version_flag("--version", "flatout " FLATOUT_VERSION);
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App& added = *app.add_subcommand(command.name, command.summary);
    added.footer("Example:\n  " + command.example);
    for (const Argument& argument : command.arguments) declare(argument, added);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kDone;
  } catch (const CLI::ParseError& error) {
    throw UsageError("{} (see --help)", error.what());
  }
  for (const Command& command : commands) {
    const CLI::App& parsed = *app.get_subcommand(command.name);
    if (!parsed.parsed()) continue;
    for (const Argument& argument : command.arguments)
      give(argument, parsed.get_option(argument.name)->results());
    return command.run(front);
  }
  std::cerr << app.help();
  return kWrongUsage;
}

}  // namespace flatout::cli
