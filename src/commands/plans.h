#pragma once

#include <filesystem>

#include "engines/target.h"
#include "records/plan.h"

namespace flatout::commands {

// With the model and this machine filled in. Throws Error.
records::Plan blank_plan(const std::filesystem::path& model);

// Reads a plan for use on `model`. Throws Error if it is for another model, and adds to `notes` if
// it is from another machine.
records::Plan open_plan(const std::filesystem::path& path, const std::filesystem::path& model,
                        std::vector<std::string>& notes);

// The plan's target, set to do a batch of `items` by the cheapest calls.
engines::Target target_for(const records::Plan& plan, int64_t items);

}  // namespace flatout::commands
