#pragma once

#include <cmath>

#include "core/tensor.h"
#include "engines/image_runner.h"

namespace flatout::engines::tiles {

// How far two tiles differ where both have a say.
class Disagreement {
 public:
  explicit Disagreement(ElementType type) : type_(type) {}

  void see(float value) {
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
  }
  void compare(float first, float second) {
    see(first);
    largest_ = std::max(largest_, std::abs(first - second));
    ++compared_;
    differing_ += first == second ? 0 : 1;
  }

  // The largest difference over the range of what was seen; for labels, the share that differ.
  double error() const {
    if (differing_ == 0) return 0;
    if (holds_labels(type_))
      return static_cast<double>(differing_) / static_cast<double>(compared_);
    return largest_ / std::max({most_ - least_, std::abs(most_), std::abs(least_), largest_});
  }
  // Rounding may tip a label now and then, or a quantised value by one step.
  bool is_rounding() const {
    return error() <= 1e-4 || (!is_real(type_) && !holds_labels(type_) &&
                               type_ != ElementType::kBool && largest_ <= 1);
  }

 private:
  ElementType type_;
  float least_ = INFINITY;
  float most_ = -INFINITY;
  float largest_ = 0;
  int64_t compared_ = 0;
  int64_t differing_ = 0;
};

// Joins tiles, from left to right and then from the top, by fading from each into the next.
class Seams {
 public:
  // Neighbours overlap by `overlap` pixels of the result.
  Seams(const Shape& result, Size overlap, ElementType type);

  // `tile` holds `area` of the result, channels last, and is changed. Writes the part that no later
  // tile has a say in.
  void add(const Tensor& tile, Rect area, PixelSink& sink);
  const Disagreement& disagreement() const { return disagreement_; }

 private:
  void fade(const float* from, float* into, int64_t values, int64_t step, int64_t steps);

  Shape result_;
  Size overlap_;
  bool holds_labels_;
  Disagreement disagreement_;
  std::vector<float> right_;  // The last columns of the tile before.
  std::vector<float> below_;  // The last rows of the tiles above.
};

}  // namespace flatout::engines::tiles
