#pragma once

#include <filesystem>

#include "records/model_record.h"

namespace flatout::commands {

// Works on any ONNX file, and loads no engine. Throws Error if the file isn't one.
records::ModelRecord inspect(const std::filesystem::path& model);

}  // namespace flatout::commands
