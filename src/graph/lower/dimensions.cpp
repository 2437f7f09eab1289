// What operators do to dimensions, alike for images and for constants.

#include <numeric>

#include "graph/lower/rules.h"

namespace flatout::graph {

std::vector<Stretch> slice_stretches(const Site& site, const Ints& dims) {
  const Ints starts = site.ints("starts", 1);
  const Ints ends = site.ints("ends", 2);
  const Ints axes = site.ints("axes", 3);
  const Ints steps = site.ints("steps", 4);
  for (const Ints* list : {&axes, &steps}) {
    site.require(list->empty() || list->size() == ends.size());
  }
  site.require(starts.size() == ends.size());

  std::vector<Stretch> stretches;
  for (const int64_t dim : dims) stretches.push_back({.count = dim});
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t axis = site.wrapped(axes.empty() ? i : axes[i], std::ssize(dims));
    const int64_t dim = dims[axis];
    const int64_t step = steps.empty() ? 1 : steps[i];
    site.require(step != 0 && -kMaxAttribute <= step && step <= kMaxAttribute);
    const int64_t low = step > 0 ? 0 : -1;
    const auto place = [&](int64_t at) {
      return std::clamp(at < 0 ? at + dim : at, low, low + dim);
    };
    const int64_t length = (place(ends[i]) - place(starts[i])) * (step > 0 ? 1 : -1);
    const int64_t count = std::max<int64_t>(0, ceil_div(length, std::abs(step)));
    stretches[axis] = {place(starts[i]), step, count, true};
  }
  return stretches;
}

Constant shape_constant(const Site& site, const Ints& dims) {
  const int64_t rank = std::ssize(dims);
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
  };
  const int64_t start = place(site.integer("start", 0));
  const int64_t end = std::max(start, place(site.integer("end", rank)));
  return Constant::list(Ints(dims.begin() + start, dims.begin() + end));
}

Ints reshaped_dims(const Site& site, const Ints& dims) {
  Ints target = site.ints("shape", 1);
  const auto product = [](const Ints& factors) {
    return std::accumulate(factors.begin(), factors.end(), 1.0, [](double total, int64_t factor) {
      return total * static_cast<double>(factor);
    });
  };
  for (size_t i = 0; i < std::min(target.size(), dims.size()); ++i) {
    if (target[i] == 0 && site.integer("allowzero", 0) == 0) target[i] = dims[i];
  }
  const auto inferred = std::ranges::find(target, -1);
  const double missing = -product(dims) / product(target);
  if (inferred != target.end() && missing >= 0 && missing < 0x1p53) {
    *inferred = static_cast<int64_t>(missing);
  }
  const bool valid = std::ranges::all_of(target, [](int64_t dim) { return dim >= 0; });
  return valid && product(target) == product(dims) ? target : Ints{};
}

Ints dimension_sources(const Site& site, const Ints& dims) {
  Ints sources(dims.size());
  std::ranges::iota(sources, 0);
  if (site.op() == "Transpose") {
    const Ints order = site.attribute("perm", Ints(sources.rbegin(), sources.rend()));
    site.require(std::ranges::is_permutation(order, sources));
    return order;
  }
  const bool squeeze = site.op() == "Squeeze";
  Ints axes = site.ints("axes", 1);
  const int64_t rank = std::ssize(dims) + (squeeze ? 0 : std::ssize(axes));
  for (int64_t& axis : axes) axis = site.wrapped(axis, rank);
  std::ranges::sort(axes);
  site.require(std::ranges::adjacent_find(axes) == axes.end());
  if (!squeeze) {
    for (const int64_t axis : axes) sources.insert(sources.begin() + axis, -1);
    return sources;
  }
  for (const int64_t axis : axes) site.require(dims[axis] == 1);
  std::erase_if(sources, [&](int64_t axis) {
    return axes.empty() ? dims[axis] == 1 : std::ranges::binary_search(axes, axis);
  });
  return sources;
}

}  // namespace flatout::graph
