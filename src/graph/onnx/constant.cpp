#include "graph/onnx/constant.h"

#include <cmath>

namespace flatout::graph {

int64_t element_count(const Ints& dims) {
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim < 0 || dim > kMaxElements) return -1;
    count *= dim;
    if (count > kMaxElements) return -1;
  }
  return count;
}

Constant::Constant(Ints dims, std::vector<float> values)
    : dims_(std::move(dims)), reals_(std::make_shared<std::vector<float>>(std::move(values))) {}

Constant::Constant(Ints dims, Ints values)
    : dims_(std::move(dims)), integers_(std::make_shared<Ints>(std::move(values))) {}

Constant Constant::list(Ints values) {
  Ints dims{std::ssize(values)};
  return {std::move(dims), std::move(values)};
}

Constant Constant::list(std::vector<float> values) {
  Ints dims{std::ssize(values)};
  return {std::move(dims), std::move(values)};
}

float Constant::real(int64_t index) const {
  return is_integer() ? static_cast<float>(integers_->at(index)) : reals_->at(index);
}

int64_t Constant::integer(int64_t index) const {
  if (is_integer()) return integers_->at(index);
  const float value = reals_->at(index);
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -0x1p62F, 0x1p62F));
}

SharedFloats Constant::reals() const {
  if (!is_integer()) return reals_;
  return std::make_shared<std::vector<float>>(integers_->begin(), integers_->end());
}

Ints Constant::integers() const {
  Ints values(size());
  for (int64_t i = 0; i < size(); ++i) values[i] = integer(i);
  return values;
}

Constant Constant::reshaped(Ints dims) const {
  Constant same = *this;
  same.dims_ = std::move(dims);
  return same;
}

Constant Constant::picked(Ints dims, const Ints& indices) const {
  const auto pick = [&](const auto& from) {
    std::decay_t<decltype(from)> values;
    values.reserve(indices.size());
    for (const int64_t index : indices) values.push_back(from.at(index));
    return Constant(std::move(dims), std::move(values));
  };
  return is_integer() ? pick(*integers_) : pick(*reals_);
}

}  // namespace flatout::graph
