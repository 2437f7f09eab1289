#pragma once

#include "engines/session.h"

// The vendors' own benchmark programs as targets. They have no sessions: `measure` runs them.
namespace flatout::engines::tools {

std::span<const Engine> all_tools();
bool is_tool(const Target& target);

// Throws Unavailable.
std::string locate(std::string_view tool);

// One run of a tool.
struct Job {
  Target target;
  std::string file;
  bool is_built = false;                             // The file is a TensorRT engine.
  std::vector<std::pair<std::string, Dims>> shapes;  // None to leave the file's own.
  std::string help;  // What the installed version prints for --help; empty for any version.
  int seconds = 1;
  bool takes_floats = false;  // All its inputs are float32.
};

// For the model's own file, or the one that the target names.
Job job_for(const Setup& setup);

// Throws Error for what that version can't do.
std::vector<std::string> arguments_for(const Job& job);

}  // namespace flatout::engines::tools
