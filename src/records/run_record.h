#pragma once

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
  std::vector<std::pair<std::string, double>>
      shares;          // Of the image, if several targets were given.
  std::string method;  // "streamed", "tiled", "whole" or "shared"
  int threads = 0;
  Size tile{};  // In pixels of the output.
  bool exact = true;
  double seconds = 0;
  double work_factor = 1;
  int64_t peak_rss_bytes = 0;
  int64_t memory_limit_bytes = 0;
  double clipped_fraction = 0;  // Of the output's samples.
  std::vector<std::string> notes;

  double megapixels_per_second() const { return Shape{1, input_size}.pixels() / 1e6 / seconds; }
};

}  // namespace flatout::records
