#pragma once

#include <memory>

#include "engines/image_runner.h"

namespace flatout::engines::native {

// Why the streaming engine can't run `network`, if it can't.
std::optional<std::string> obstacle(const graph::Network& network);

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job);

}  // namespace flatout::engines::native
