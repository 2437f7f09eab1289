#include "pipeline/bands.h"

#include <cmath>
#include <numeric>

#include "core/units.h"
#include "engines/image_runner.h"
#include "pipeline/samples.h"

namespace flatout::pipeline {
namespace {

using Channels = Conventions::Channels;
using image::SampleType;

ValueRange range_of(ElementType type) {
  if (is_real(type) || type == ElementType::kBool) return {0, 1};
  if (type == ElementType::kInt8) return {INT8_MIN, INT8_MAX};
  if (type == ElementType::kInt16) return {INT16_MIN, INT16_MAX};
  return {0, type == ElementType::kUint16 ? 65535.0 : 255.0};
}

}  // namespace

Bands::Bands(image::ImageInfo input, const std::filesystem::path& path, Model model,
             Conventions conventions)
    : input_(std::move(input)),
      model_(std::move(model)),
      conventions_(std::move(conventions)),
      picked_(conventions_.bands) {
  if (picked_.empty()) {
    const bool takes_alpha =
        model_.channels == input_.bands && conventions_.channels == Channels::kMatch;
    picked_.resize(takes_alpha ? input_.bands : input_.colour_bands());
    std::ranges::iota(picked_, 0);
  }
  const int64_t last = std::ranges::max(picked_);
  if (last >= input_.bands)
    throw Error("{}: has {}, so --bands cannot name number {}", path.string(),
                counted(input_.bands, "band"), last + 1);
  carries_alpha_ = input_.has_alpha && last + 1 < input_.bands;
  const int64_t given = std::ssize(picked_) / rounds();
  is_luma_ = conventions_.channels == Channels::kLuma && given == 3 && model_.channels == 1;
  repeats_grey_ = given == 1 && model_.channels == 3;
  if (conventions_.channels == Channels::kLuma && model_.channels != 1) {
    throw Error("--channels luma is for a model of one channel, and {} takes {}", model_.name,
                model_.channels);
  }
  if (given != model_.channels && !is_luma_ && !repeats_grey_) {
    throw Error(
        "{}: has {}{}, but {} takes {}; --bands picks some, --channels each runs them one by one{}",
        path.string(), counted(std::ssize(picked_), "band"), carries_alpha_ ? " and alpha" : "",
        model_.name, counted(model_.channels, "channel"),
        given == 3 && model_.channels == 1 ? ", and --channels luma runs the brightness" : "");
  }
  for (const auto& [flag, values] :
       {std::pair("--mean", &conventions_.mean), std::pair("--std", &conventions_.deviation)}) {
    if (values->size() > 1 && std::ssize(*values) != model_.channels) {
      throw Error("{} has {} values, and {} takes {}", flag, values->size(), model_.name,
                  counted(model_.channels, "channel"));
    }
  }
}

int64_t Bands::rounds() const {
  return conventions_.channels == Channels::kEach ? std::ssize(picked_) : 1;
}

int64_t Bands::swapped(int64_t position, int64_t count) const {
  return conventions_.is_bgr && count == model_.channels && count >= 3 && position < 3
             ? 2 - position
             : position;
}

int64_t Bands::position_for(int64_t round, int64_t channel) const {
  return repeats_grey_ ? round : round + swapped(channel, model_.channels);
}

Affine Bands::stretch(int64_t round, int64_t channel) const {
  if (extremes_.empty()) return {};
  ValueRange extremes = extremes_[position_for(round, channel)];
  for (size_t end = 0; is_luma_ && end < 2; ++end) {
    extremes[end] = kLumaWeights[0] * extremes_[0][end] + kLumaWeights[1] * extremes_[1][end] +
                    kLumaWeights[2] * extremes_[2][end];
  }
  return extremes[1] > extremes[0] ? Affine::onto(extremes).inverse() : Affine{1, -extremes[0]};
}

Affine Bands::standardisation(int64_t channel) const {
  const auto own = [&](const std::vector<double>& values, double otherwise) {
    return values.empty() ? otherwise : values[channel % values.size()];
  };
  return Affine{own(conventions_.deviation, 1), own(conventions_.mean, 0)}.inverse();
}

Affine Bands::into_model(int64_t round, int64_t channel) const {
  return stretch(round, channel)
      .then(Affine::onto(conventions_.range.value_or(range_of(model_.type))))
      .then(standardisation(channel));
}

bool Bands::holds_labels(const Made& made) const {
  return conventions_.takes_argmax || engines::holds_labels(made.type);
}

bool Bands::averages(const Made& made) const {
  return repeats_grey_ && made.shape.channels == 3 && !holds_labels(made);
}

int64_t Bands::bands_a_round(const Made& made) const {
  if (conventions_.takes_argmax || averages(made)) return 1;
  return is_luma_ && made.shape.channels == 1 && !holds_labels(made) ? 3 : made.shape.channels;
}

// A result with the input's channels is taken to be in the input's terms.
Affine Bands::out_of_model(const Made& made, int64_t round, int64_t channel) const {
  if (conventions_.output_range) return Affine::onto(*conventions_.output_range).inverse();
  if (made.shape.channels != model_.channels) return Affine::onto(range_of(made.type)).inverse();
  if (!is_real(made.type))
    return stretch(round, channel).then(Affine::onto(range_of(made.type))).inverse();
  return stretch(round, channel)
      .then(Affine::onto(conventions_.range.value_or(ValueRange{0, 1})))
      .then(standardisation(channel))
      .inverse();
}

image::ImageInfo Bands::output_for(const Made& made) const {
  if (conventions_.takes_argmax && made.shape.channels == 1 && !engines::holds_labels(made.type)) {
    throw Error("it gives one channel, so --argmax has none to choose from");
  }
  image::ImageInfo output = input_;
  output.size = made.shape.size;
  output.holds_labels = holds_labels(made);
  const bool gets_alpha = carries_alpha_ && !output.holds_labels;
  output.bands = rounds() * bands_a_round(made) + (gets_alpha ? 1 : 0);
  output.has_alpha =
      gets_alpha || (input_.has_alpha && !carries_alpha_ && output.bands == input_.bands &&
                     picked_.back() + 1 == input_.bands && !output.holds_labels);
  // The greatest value may stand for missing data.
  const SampleType for_labels =
      made.shape.channels < UINT8_MAX ? SampleType::kUint8 : SampleType::kUint16;
  output.type = conventions_.depth.value_or(output.holds_labels ? for_labels : input_.type);
  if (output.type == SampleType::kUint16 && input_.type == SampleType::kInt16 &&
      !output.holds_labels)
    output.type = input_.type;
  if (output.colour_bands() != input_.colour_bands() || output.holds_labels ||
      !conventions_.bands.empty())
    output.metadata.icc_profile.clear();
  if (output.bands != input_.bands || output.type != input_.type || output.holds_labels ||
      !conventions_.bands.empty()) {
    output.metadata.gdal_xml.clear();
    output.metadata.imagej_text.clear();
  }
  if (output.metadata.nodata && (output.type != input_.type || output.holds_labels)) {
    output.metadata.nodata = output.type == SampleType::kFloat32 ? NAN : full_scale(output.type);
  }
  output.metadata.reframe({}, image::scale_between(input_.size, output.size));
  return output;
}

}  // namespace flatout::pipeline
