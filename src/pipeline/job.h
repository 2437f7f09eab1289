#pragma once

#include "engines/image_runner.h"
#include "graph/wiring.h"
#include "pipeline/conventions.h"

namespace flatout::pipeline {

// Called often, by one thread at a time, with the share of the work that is done.
using OnProgress = std::function<void(double done)>;

// What the user has asked for, beside the files and the machine.
struct Wishes {
  graph::Wiring wiring;
  std::vector<std::filesystem::path> further_images;  // One for each of the wiring's.
  Conventions conventions;
  image::Selection selection;
  image::Encoding encoding;  // Its format and pages follow from each file.
  std::optional<int64_t> halo_px;
  bool may_approximate = false;
  bool verifies = false;

  // How outputs in a folder are named.
  std::optional<std::string> extension;  // With its dot.
  std::string suffix;
  bool skips_existing = false;
};

// One model, for one image file or a folder of them.
struct Job {
  std::filesystem::path model;
  std::filesystem::path input;
  std::filesystem::path output;
  Wishes wishes;
  std::vector<engines::Target> targets;  // None for the fastest that is exact.
  int threads = 1;
  int64_t memory_bytes = 0;
  std::optional<Size> tile;
  std::optional<engines::ImageJob::Grid> grid;
  OnProgress on_progress;
  std::function<void(const std::string&)> on_forecast;  // Called once at most, before the work.
  std::stop_token stop;
  // In another's process, the memory is beside what that holds, and no limit is set on the process.
  bool is_guest = false;
};

// Each output appears whole or not at all. Fills all of the record but its time and peak memory.
// Throws Error, but not for one file of a folder.
records::RunRecord run_job(const Job& job);

}  // namespace flatout::pipeline
