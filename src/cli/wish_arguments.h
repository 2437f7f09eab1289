#pragma once

#include "cli/command_line.h"
#include "pipeline/job.h"

namespace flatout::cli {

Argument input_argument(graph::Wiring& wiring, std::vector<std::filesystem::path>& images);
Argument output_argument(graph::Wiring& wiring);
// Those two, and all the others that fill in `wishes`.
std::vector<Argument> wish_arguments(pipeline::Wishes& wishes);

}  // namespace flatout::cli
