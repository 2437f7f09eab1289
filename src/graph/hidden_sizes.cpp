#include "graph/hidden_sizes.h"

#include <cmath>

namespace flatout::graph {
namespace {

// Adaptive pooling is exported as the window that gives a few cells (six at most) at this size.
bool looks_adaptive(const Node& node) {
  const auto* pool = std::get_if<Pool>(&node.op);
  return pool != nullptr && std::ranges::any_of(kAxes, [&](Axis axis) {
           return pool->window[axis].stride > 2 && pool->window[axis].kernel > 2 &&
                  node.shape.size[axis] <= 6;
         });
}

}  // namespace

bool HiddenSizes::is_hidden_in(const Site& site, const Value& result, const Lowering& lowering) {
  const auto* image = std::get_if<Image>(&result);
  if (image != nullptr && !site.is_global(*image)) {
    return site.op().ends_with("Pool") && looks_adaptive(lowering.node(*image));
  }
  if (std::holds_alternative<Constant>(result)) return false;
  if (site.is<Image>(0) && !site.is_global(site.image())) {
    const Shape shape = site.shape(site.image());
    pixel_counts_.insert({shape.pixels(), shape.pixels() * static_cast<double>(shape.channels)});
    // A sum over the image is on its way to a division by a constant count of pixels.
    return site.op().starts_with("ReduceSum") ||
           (site.op().starts_with("ReduceL") && site.op() != "ReduceL2");
  }
  if (site.op() != "Mul" && site.op() != "Div") return false;
  const size_t other = site.is<Constant>(0) ? 0 : 1;
  return site.is<Constant>(other) && lowering.is_weight(site.node().inputs[other]) &&
         counts_pixels(site.constant(other));
}

// As in the n / (n - 1) of an unbiased variance.
bool HiddenSizes::counts_pixels(const Constant& constant) const {
  if (constant.size() != 1 || constant.real(0) == 1) return false;
  return std::ranges::any_of(pixel_counts_, [value = constant.real(0)](double n) {
    return n > 16 && std::ranges::count(
                         std::array{n, n - 1, n / (n - 1), 1 / n, std::sqrt(n), 1 / std::sqrt(n)},
                         value, [](double x) { return static_cast<float>(x); }) > 0;
  });
}

}  // namespace flatout::graph
