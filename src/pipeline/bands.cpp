#include "pipeline/bands.h"

#include "core/units.h"

namespace flatout::pipeline {

Bands::Bands(const image::ImageInfo& input, int64_t channels,
             const std::filesystem::path& image_path, const std::filesystem::path& model_path)
    : input_(input),
      repeats_grey_(input.colour_bands() == 1 && channels == 3),
      carries_alpha_(input.has_alpha && channels != input.bands) {
  if (channels != input.bands && channels != input.colour_bands() && !repeats_grey_) {
    throw Error("{}: has {}{}, but {} takes {}", image_path.string(),
                counted(input.colour_bands(), "band"), input.has_alpha ? " and alpha" : "",
                model_path.string(), counted(channels, "channel"));
  }
}

image::ImageInfo Bands::output_for(const Shape& result) const {
  image::ImageInfo output = input_;
  output.size = result.size;
  output.bands = (averages(result.channels) ? 1 : result.channels) + (carries_alpha_ ? 1 : 0);
  output.has_alpha = carries_alpha_ || (input_.has_alpha && output.bands == input_.bands);
  if (output.colour_bands() != input_.colour_bands()) output.metadata.icc_profile.clear();
  if (auto& resolution = output.metadata.pixels_per_inch) {
    // The printed size stays the same.
    for (const Axis axis : kAxes) {
      (*resolution)[axis] *=
          static_cast<double>(output.size[axis]) / static_cast<double>(input_.size[axis]);
    }
  }
  return output;
}

}  // namespace flatout::pipeline
