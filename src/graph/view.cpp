#include "graph/view.h"

#include <utility>

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

// A larger block is more likely a share of a fixed size than a block.
constexpr int64_t kLargestBlock = 16;

int64_t size_of_digits(const auto& digits) {
  int64_t size = 1;
  for (const auto& digit : digits) size *= digit.size;
  return size;
}

}  // namespace

bool View::is_changed_by(const std::string& op) {
  constexpr std::array kOps{"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Tile", "Expand"};
  return std::ranges::count(kOps, op) > 0;
}

View::View(std::string name, const Layout& layout, const Shape& shape)
    : name_(std::move(name)), layout_(layout), shape_(shape) {
  for (const int64_t size : dims_in(layout, shape)) {
    const char role = layout[dims_.size()];
    dims_.push_back(size > 1 ? Digits{{role, size, 1}} : Digits{});
  }
}

Ints View::dims() const {
  Ints sizes;
  for (const Digits& digits : dims_) sizes.push_back(size_of_digits(digits));
  return sizes;
}

View View::changed(const Site& site) const {
  if (site.op() == "Reshape") return regrouped(site, reshaped_dims(site, dims()));
  if (site.op() == "Tile" || site.op() == "Expand") return repeated(site);
  View result = *this;
  result.dims_.clear();
  for (const int64_t source : dimension_sources(site, dims())) {
    result.dims_.push_back(source < 0 ? Digits{} : dims_[source]);
  }
  return result;
}

View View::regrouped(const Site& site, const Ints& target) const {
  constexpr std::string_view kWhy = "mixes rows, columns and channels";
  site.require(!target.empty(), kWhy);
  Digits rest;
  for (const Digits& digits : dims_) {
    for (const Digit& digit : digits) {
      const bool continues = !rest.empty() && rest.back().role == digit.role &&
                             rest.back().stride == digit.stride * digit.size;
      if (continues) {
        rest.back() = {digit.role, rest.back().size * digit.size, digit.stride};
      } else {
        rest.push_back(digit);
      }
    }
  }
  View result = *this;
  result.dims_.clear();
  auto next = rest.begin();
  for (int64_t missing : target) {
    Digits& digits = result.dims_.emplace_back();
    while (missing > 1) {
      site.require(
          next != rest.end() && std::max(missing, next->size) % std::min(missing, next->size) == 0,
          kWhy);
      const int64_t taken = std::min(missing, next->size);
      missing /= taken;
      next->size /= taken;
      digits.push_back({next->role, taken, next->stride * next->size});
      if (next->size == 1) ++next;
    }
  }
  return result;
}

View View::repeated(const Site& site) const {
  Ints counts = site.constant(1).integers();
  View result = *this;
  const size_t rank = std::max(counts.size(), dims_.size());
  counts.insert(counts.begin(), rank - counts.size(), 1);
  result.dims_.insert(result.dims_.begin(), rank - dims_.size(), Digits{});
  double elements = 1;
  for (size_t i = 0; i < rank; ++i) {
    Digits& digits = result.dims_[i];
    if (site.op() == "Expand" && counts[i] == size_of_digits(digits)) counts[i] = 1;
    site.require(counts[i] >= 1 && (site.op() == "Tile" || counts[i] == 1 || digits.empty()));
    elements *= static_cast<double>(counts[i]) * static_cast<double>(size_of_digits(digits));
    site.require(elements < 0x1p53, "makes too large an image");
    if (counts[i] > 1) digits.insert(digits.begin(), {0, counts[i], 0});
  }
  return result;
}

// Whether `digit` is the most significant of the image's rows or columns.
bool View::leads(const Digit& digit, char role) const {
  return digit.role == role && digit.size * digit.stride == shape_.size[axis_of(role)];
}

Ints View::with_digit(const Ints& picks, int64_t size, int64_t stride) {
  Ints longer;
  for (const int64_t pick : picks) {
    for (int64_t i = 0; i < size; ++i) longer.push_back(pick + i * stride);
  }
  return longer;
}

std::optional<View::Rearrangement> View::as_image() const {
  if (dims_.size() != 4 || !dims_[0].empty()) return std::nullopt;
  Rearrangement result{.source = name_, .source_layout = layout_, .layout = "NCCC"};
  PerAxis<int64_t> gathered{};
  std::array<Digits, 3> small;  // What is left of the rows and the columns, and the channels.
  for (size_t i = 1; i < 4; ++i) {
    const Digits& digits = dims_[i];
    const char role = digits.empty() ? 'C' : digits.front().role;
    if (is_spatial(role) && leads(digits.front(), role)) {
      result.layout[i] = role;
      gathered[axis_of(role)] = digits.front().stride;
      small[axis_of(role)].assign(digits.begin() + 1, digits.end());
    } else {
      small[2] = digits;
    }
  }
  result.gathered = gathered[kY];
  result.spread = size_of_digits(small[kY]);
  if (std::ranges::count(result.layout, 'C') != 1 || gathered[kX] != result.gathered ||
      size_of_digits(small[kX]) != result.spread ||
      std::max(result.gathered, result.spread) > kLargestBlock ||
      size_of_digits(small[2]) > kMaxAttribute) {
    return std::nullopt;
  }
  // Both ONNX operators order a block's channels by row, then column, then channel.
  const auto step = [&](char role) {
    if (role == 'C') return int64_t{1};
    return shape_.channels * (role == 'Y' ? result.gathered : 1);
  };
  result.picks = {0};
  for (const Digits& digits : small) {
    for (const Digit& digit : digits) {
      result.picks = with_digit(result.picks, digit.size, digit.stride * step(digit.role));
    }
  }
  return result;
}

}  // namespace flatout::graph
