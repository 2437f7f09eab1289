#pragma once

#include "engines/image_runner.h"
#include "engines/ort/session.h"

namespace flatout::engines::ort {

// `area` of the image, which may reach outside it, as a tensor.
Tensor read_tensor(PixelSource& source, Rect area, int64_t channels, const graph::Layout& layout);

// Writes `area` of the result from a tensor whose first pixel lies at `origin` in the result.
void write_tensor(const Tensor& tensor, const graph::Layout& layout, Size origin, Rect area,
                  PixelSink& sink);

}  // namespace flatout::engines::ort
