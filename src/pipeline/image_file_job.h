#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>

#include "engines/image_runner.h"
#include "records/run_record.h"

namespace flatout::pipeline {

// Called often, from the calling thread, with the share of the image that is done.
using OnProgress = std::function<void(double done)>;

struct ImageFileJob {
  std::filesystem::path model;
  std::filesystem::path input;
  std::filesystem::path output;
  std::vector<engines::Target> targets;  // None for the fastest that is exact.
  int threads = 1;
  int64_t memory_bytes = 0;
  std::optional<Size> tile;
  std::optional<engines::ImageJob::Grid> grid;
  OnProgress on_progress;
  std::stop_token stop;
};

// Streams one image file through a model into another. The output appears whole or not at all.
// Fills all of the record but its time and peak memory. Throws Error.
records::RunRecord run_image_file(const ImageFileJob& job);

}  // namespace flatout::pipeline
