#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/range.h"

namespace flatout::records {

// What `run` did.
struct RunRecord {
  std::string model;
  std::string input;
  std::string output;
  Size input_size{};
  Size output_size{};
  std::string target;
  // Of the image, if several targets were given.
  std::vector<std::pair<std::string, double>> shares;
  std::string method;  // "streamed", "tiled", "blended", "whole" or "shared"
  int threads = 0;
  Size tile{};  // In pixels of the output.
  bool exact = true;
  double seconds = 0;
  double work_factor = 1;
  int64_t peak_rss_bytes = 0;
  int64_t memory_limit_bytes = 0;
  double clipped_fraction = 0;       // Of the output's samples.
  std::optional<double> seam_error;  // Over the range, for tiles that the graph doesn't vouch for.
  std::optional<double> verified_error;  // Over the range, against ONNX Runtime.
  int64_t pages = 1;
  double input_pixels = 0;
  std::vector<std::string> notes;

  // Set for a folder, whose other fields then sum up or bound those of its files.
  struct Folder {
    std::vector<RunRecord> done;
    std::vector<std::pair<std::string, std::string>> failed;  // Each input with its message.
    std::vector<std::string> existing;  // Inputs whose outputs were there already.
    std::vector<std::string> not_images;
  };
  std::optional<Folder> folder;

  double megapixels_per_second() const { return input_pixels / 1e6 / seconds; }
};

}  // namespace flatout::records
