#pragma once

#include <string>

#include "records/model_record.h"
#include "records/run_record.h"

// Records for programs. The names are a promise: docs/commands.md lists them.
namespace flatout::report {

std::string to_json(const records::RunRecord& run);
std::string to_json(const records::ModelRecord& model);

}  // namespace flatout::report
