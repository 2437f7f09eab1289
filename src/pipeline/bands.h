#pragma once

#include "core/tensor.h"
#include "pipeline/conventions.h"

namespace flatout::pipeline {

// How an image's bands meet a model's channels, going in and coming out. An image's values are 0
// for black and 1 for white. A round is one run of the model: there is one, or one for each band.
class Bands {
 public:
  struct Model {
    std::string name;
    int64_t channels = 0;
    ElementType type = ElementType::kFloat32;
  };
  // Throws Error, naming both files, if they don't match.
  Bands(image::ImageInfo input, const std::filesystem::path& path, Model model,
        Conventions conventions);

  const std::vector<int64_t>& picked() const { return picked_; }
  // Each picked band's values at the two percentiles.
  void set_extremes(std::vector<ValueRange> extremes) { extremes_ = std::move(extremes); }

  int64_t rounds() const;
  int64_t channels() const { return model_.channels; }
  bool is_luma() const { return is_luma_; }
  bool takes_argmax() const { return conventions_.takes_argmax; }
  // Alpha that the model doesn't take goes round it.
  bool carries_alpha() const { return carries_alpha_; }
  // The band that fills a channel, and what is done to its values.
  int64_t band_for(int64_t round, int64_t channel) const {
    return picked_[position_for(round, channel)];
  }
  Affine into_model(int64_t round, int64_t channel) const;
  // The first step of that: from the percentiles, if any, to 0 and 1.
  Affine stretch(int64_t round, int64_t channel) const;

  // What the model has made, in one round.
  struct Made {
    Shape shape;
    ElementType type = ElementType::kFloat32;
  };
  bool holds_labels(const Made& made) const;
  // A grey image fills every channel of an RGB model, whose result is then averaged back to grey.
  bool averages(const Made& made) const;
  int64_t bands_a_round(const Made& made) const;
  // The channel that gives one of a round's bands, and what is done to its values.
  int64_t channel_for(const Made& made, int64_t band) const {
    return swapped(band, made.shape.channels);
  }
  Affine out_of_model(const Made& made, int64_t round, int64_t channel) const;
  // Throws Error if the conventions don't suit what was made.
  image::ImageInfo output_for(const Made& made) const;

 private:
  int64_t swapped(int64_t position, int64_t count) const;
  int64_t position_for(int64_t round, int64_t channel) const;
  Affine standardisation(int64_t channel) const;

  image::ImageInfo input_;
  Model model_;
  Conventions conventions_;
  std::vector<int64_t> picked_;
  std::vector<ValueRange> extremes_;
  bool is_luma_ = false;
  bool repeats_grey_ = false;
  bool carries_alpha_ = false;
};

// Of red, green and blue, as in JPEG.
inline constexpr std::array kLumaWeights{0.299F, 0.587F, 0.114F};

}  // namespace flatout::pipeline
