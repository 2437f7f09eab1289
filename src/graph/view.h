#pragma once

#include "graph/lower/site.h"

namespace flatout::graph {

// An image in the middle of a chain of Reshape, Transpose, Tile and the like, which is how
// exporters spell pixel shuffles, channel shuffles and broadcasts. Each dimension is a number whose
// digits are pieces of the image's channel, row or column index.
class View {
 public:
  static bool is_changed_by(const std::string& op);

  // Of the image with that ONNX name, whose layout must have four dimensions.
  View(std::string name, const Layout& layout, const Shape& shape);

  Ints dims() const;
  // What the site's node makes of this. Throws Unanalysable if it cuts across a digit.
  View changed(const Site& site) const;

  // An image again, as operators that work at any size. They apply in this order.
  struct Rearrangement {
    std::string source;
    Layout source_layout;
    int64_t gathered = 1;  // SpaceToDepth's block size
    Ints picks;            // Of the channels that it gives.
    int64_t spread = 1;    // DepthToSpace's block size
    Layout layout;
  };
  std::optional<Rearrangement> as_image() const;

 private:
  friend class ViewArithmetic;

  // Each of its `size` values moves `stride` along `role`; or nowhere, for a repetition.
  struct Digit {
    char role = 0;
    int64_t size = 1;
    int64_t stride = 0;
    bool operator==(const Digit&) const = default;
  };
  using Digits = std::vector<Digit>;  // The most significant first.

  // Each of `picks` followed by its `size` values of one more digit.
  static Ints with_digit(const Ints& picks, int64_t size, int64_t stride);
  View regrouped(const Site& site, const Ints& target) const;
  View repeated(const Site& site) const;
  bool leads(const Digit& digit, char role) const;

  std::string name_;
  Layout layout_;
  Shape shape_;
  std::vector<Digits> dims_;
};

}  // namespace flatout::graph
