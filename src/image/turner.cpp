#include "image/turner.h"

namespace flatout::image {
namespace {

Spill spill_for(int64_t bytes) {
  return {bytes, bytes > Turner::kMostHeldBytes ? std::optional(spill_folder()) : std::nullopt};
}

}  // namespace

Turner::Turner(Size stored, int64_t pixel_bytes, int orientation)
    : stored_(stored),
      pixel_bytes_(pixel_bytes),
      transposes_(orientation >= 5),
      reverses_{orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7,
                orientation <= 3 || orientation >= 7},
      spill_(spill_for(stored[kY] * stored[kX] * pixel_bytes)) {}

Range Turner::place_of(Range rows) const {
  return reverses_[kY] ? Range{stored_[kY] - rows.end, stored_[kY] - rows.begin} : rows;
}

void Turner::put(Range rows, const std::byte* from, int64_t row_stride) {
  std::vector<std::byte> strip(rows.size() * stored_[kX] * pixel_bytes_);
  for (int64_t y = 0; y < rows.size(); ++y) {
    const int64_t row = reverses_[kY] ? rows.size() - 1 - y : y;
    for (int64_t x = 0; x < stored_[kX]; ++x) {
      const int64_t column = reverses_[kX] ? stored_[kX] - 1 - x : x;
      const int64_t at = transposes_ ? column * rows.size() + row : row * stored_[kX] + column;
      std::copy_n(from + y * row_stride + x * pixel_bytes_, pixel_bytes_,
                  &strip[at * pixel_bytes_]);
    }
  }
  spill_.write(place_of(rows).begin * stored_[kX] * pixel_bytes_, strip);
  spill_.check();
}

void Turner::read(Rect area, std::byte* to) const {
  const auto [rows, columns] = area;
  const int64_t row_bytes = columns.size() * pixel_bytes_;
  for (int64_t y = rows.begin; !transposes_ && y < rows.end; ++y) {
    spill_.read((y * stored_[kX] + columns.begin) * pixel_bytes_,
                {to + (y - rows.begin) * row_bytes, static_cast<size_t>(row_bytes)});
  }
  std::vector<std::byte> block;
  for (const Range strip : cut({0, transposes_ ? stored_[kY] : 0}, kStripRows)) {
    const Range place = place_of(strip);
    const Range wanted = place.within(columns);
    if (wanted.empty()) continue;
    block.resize(rows.size() * place.size() * pixel_bytes_);
    spill_.read((place.begin * stored_[kX] + rows.begin * place.size()) * pixel_bytes_, block);
    for (int64_t y = 0; y < rows.size(); ++y) {
      std::copy_n(&block[(y * place.size() + wanted.begin - place.begin) * pixel_bytes_],
                  wanted.size() * pixel_bytes_,
                  to + y * row_bytes + (wanted.begin - columns.begin) * pixel_bytes_);
    }
  }
  spill_.check();
}

}  // namespace flatout::image
