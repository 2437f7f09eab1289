#pragma once

#include <string>
#include <string_view>

#include "records/model_record.h"
#include "records/run_record.h"

// Records for people. Each result ends with a newline.
namespace flatout::report {

// `text` with control characters replaced, so that names from files can't steer a terminal.
std::string printable(std::string_view text);

// One line.
std::string to_text(const records::RunRecord& run);
std::string to_text(const records::ModelRecord& model);

}  // namespace flatout::report
