#pragma once

#include <filesystem>

#include "records/plan.h"

// Plans as JSON. docs/tune.md describes the format; every later release must read each earlier one.
namespace flatout::evidence {

std::string plan_text(const records::Plan& plan);

// Throws Error, naming the file.
records::Plan read_plan(const std::filesystem::path& path);

}  // namespace flatout::evidence
