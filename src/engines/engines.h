#pragma once

#include <memory>

#include "engines/image_runner.h"

namespace flatout::engines {

// Throws UsageError unless `target` is one that exists, with options that it has.
void check_target(const Target& target);

struct Choice {
  Target target;
  std::string reason;  // A sentence without its full stop.
};

// The fastest target that runs `network` exactly.
Choice choose_target(const graph::Network& network);

// Throws Error, without the model's name, if the job's target can't do it.
std::unique_ptr<ImageRunner> make_image_runner(const ImageJob& job);

}  // namespace flatout::engines
