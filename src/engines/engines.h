#pragma once

#include "engines/image_runner.h"
#include "engines/session.h"

namespace flatout::engines {

// In the order in which they are trusted as the reference.
std::span<const Engine> all_engines();

// Throws UsageError unless `target` is one that can exist, with options that it has.
const Engine& engine_of(const Target& target);

bool reads(const Engine& engine, graph::Format format);

// Fills in `setup.bytes`, where its shapes or its precision need the file rewritten.
void prepare(Setup& setup);

struct Choice {
  Target target;
  std::string reason;  // A sentence without its full stop.
};

// The fastest target that runs `network` exactly.
Choice choose_target(const graph::Network& network);

// Throws Error, without the model's name, if the job's target can't do it.
std::unique_ptr<ImageRunner> make_image_runner(const ImageJob& job);

}  // namespace flatout::engines
