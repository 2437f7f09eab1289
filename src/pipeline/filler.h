#pragma once

#include <memory>

#include "image/image.h"

namespace flatout::pipeline {

// Reads rows in which no sample is hidden, so that what lies under full transparency, or stands for
// missing data, can't bleed through a model: each gets the nearest one of its band that shows.
class Filler {
 public:
  virtual ~Filler() = default;
  // The next row; and, unless `hidden` is null, a byte for each sample that is set if it was
  // filled.
  virtual void read(std::byte* row, std::byte* hidden) = 0;
};

// It looks this far below a sample, and any distance in the other directions.
inline constexpr int64_t kFillerRows = 16;

// `reader` must outlive it. Alpha hides colour only if `uses_alpha`.
std::unique_ptr<Filler> make_filler(image::Reader& reader, bool uses_alpha);
double filler_bytes(const image::ImageInfo& info);

}  // namespace flatout::pipeline
