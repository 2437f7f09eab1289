#pragma once

#include "image/image.h"

namespace flatout::pipeline {

// How an image's bands meet a model's channels, going in and coming out.
class Bands {
 public:
  // Throws Error, naming both files, if they don't match.
  Bands(const image::ImageInfo& input, int64_t channels, const std::filesystem::path& image_path,
        const std::filesystem::path& model_path);

  // A grey image fills every channel of an RGB model, whose result is then averaged back to grey.
  bool repeats_grey() const { return repeats_grey_; }
  bool averages(int64_t result_channels) const { return repeats_grey_ && result_channels == 3; }
  // Alpha that the model doesn't take goes round it.
  bool carries_alpha() const { return carries_alpha_; }

  // The output, at the input's depth.
  image::ImageInfo output_for(const Shape& result) const;

 private:
  image::ImageInfo input_;
  bool repeats_grey_;
  bool carries_alpha_;
};

}  // namespace flatout::pipeline
