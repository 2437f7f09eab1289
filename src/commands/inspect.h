#pragma once

#include <filesystem>

#include "graph/wiring.h"
#include "records/model_record.h"

namespace flatout::commands {

struct InspectOptions {
  std::filesystem::path model;
  graph::Wiring wiring;
  // With an image, the tiles that could run it are listed too.
  std::optional<Size> image;
  std::optional<int64_t> memory_bytes;
  std::vector<Size> tiles;
  std::vector<int64_t> batches;
};

// Works on any ONNX file, and loads no engine. Throws UsageError, or Error if the file isn't one.
records::ModelRecord inspect(const InspectOptions& options);

}  // namespace flatout::commands
