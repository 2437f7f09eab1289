#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace flatout::graph {

using Ints = std::vector<int64_t>;

// The most elements that a constant may have: 2 GB of floats, the size of the largest ONNX file.
inline constexpr int64_t kMaxElements = int64_t{1} << 29;

// The product of `dims`, or -1 if one is negative or the product passes kMaxElements.
int64_t element_count(const Ints& dims);

// A tensor known without an image: weights, or the result of arithmetic on shapes. Cheap to copy.
class Constant {
 public:
  Constant(Ints dims, std::vector<float> values);
  Constant(Ints dims, Ints values);
  static Constant list(Ints values);
  static Constant list(std::vector<float> values);

  const Ints& dims() const { return dims_; }
  int64_t size() const { return is_integer() ? std::ssize(*integers_) : std::ssize(*reals_); }
  bool is_integer() const { return integers_ != nullptr; }

  float real(int64_t index) const;
  int64_t integer(int64_t index) const;
  SharedFloats reals() const;
  Ints integers() const;

  // The values that its type has in the file, if that is an integer of 8 or 16 bits.
  Range type_range() const { return type_range_; }
  template <class Narrow>
  static Constant of_type(Ints dims, Ints values) {
    Constant made(std::move(dims), std::move(values));
    made.type_range_ = {std::numeric_limits<Narrow>::min(), std::numeric_limits<Narrow>::max() + 1};
    return made;
  }

  // `dims` must hold as many elements.
  Constant reshaped(Ints dims) const;
  // Element i of the result is element indices[i] of this.
  Constant picked(Ints dims, const Ints& indices) const;

 private:
  Ints dims_;
  Range type_range_;
  SharedFloats reals_;
  std::shared_ptr<const Ints> integers_;
};

}  // namespace flatout::graph
