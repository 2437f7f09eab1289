#pragma once

#include "engines/image_runner.h"

namespace flatout::engines::shared {

// Shares the image among `targets` by their speed, for as long as that beats the best of them
// alone, and goes on without any that fail. Throws Error, with the causes, if all do.
std::unique_ptr<ImageRunner> make_runner(const ImageJob& job, const std::vector<Target>& targets);

}  // namespace flatout::engines::shared
