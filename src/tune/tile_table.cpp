#include "tune/tile_table.h"

#include <cmath>
#include <set>

#include "graph/grid.h"

namespace flatout::tune {
namespace {

using graph::Grid;
using graph::Tiling;
using records::TileOption;

constexpr std::array<int64_t, 5> kUsualSides{128, 256, 512, 1024, 2048};

// For each of a few limits on a tile's pixels, the even cut with the least work.
std::set<Size> even_tiles(const Tiling& tiling, double memory_bytes) {
  PerAxis<std::vector<std::pair<int64_t, double>>> cuts;
  for (const Axis axis : kAxes) {
    for (const int64_t length : graph::even_tile_lengths(tiling, axis)) {
      cuts[axis].emplace_back(
          length, static_cast<double>(length * graph::tile_count(tiling, axis, length)));
    }
  }
  std::set<Size> tiles;
  const double most_pixels = std::min(tiling.frame().graph.input().pixels(),
                                      memory_bytes / tiling.bytes_per_pixel(Tiling::kUsualSlack));
  for (double pixels = most_pixels; pixels > 200 * 200 || tiles.empty(); pixels /= 2.5) {
    std::pair<double, Size> best{INFINITY, {}};
    for (const auto& [height, rows] : cuts[kY]) {
      for (const auto& [width, columns] : cuts[kX]) {
        if (Shape{1, {height, width}}.pixels() <= pixels)
          best = std::min(best, {rows * columns, {height, width}});
      }
    }
    // Twice the work of the largest is past any gain from caches.
    if (std::isinf(best.first) ||
        (tiles.size() > 1 && best.first > 2 * tiling.frame().graph.input().pixels()))
      break;
    tiles.insert(best.second);
    if (tiles.size() == 6) break;
  }
  return tiles;
}

}  // namespace

void require_side_limit(Size image) {
  constexpr int64_t kLongestSide = 1'000'000;
  if (std::max(image[kY], image[kX]) > kLongestSide)
    throw UsageError("--image: a side may be up to {} px", kLongestSide);
}

TileOption tile_option(const Tiling& tiling, Size tile, int64_t batch, double memory_bytes) {
  const Grid grid(tiling, tile);
  const double pixels = Shape{1, grid.tile()}.pixels() * static_cast<double>(batch);
  TileOption option{.tile = grid.tile(),
                    .batch = batch,
                    .keeps = grid.stride(),
                    .count = grid.count(),
                    .least_bytes = pixels * tiling.bytes_per_pixel(1),
                    .usual_bytes = pixels * tiling.bytes_per_pixel(Tiling::kUsualSlack)};
  if (grid.obstacle()) {
    option.ruled_out = *grid.obstacle();
    return option;
  }
  option.inner_work = Shape{1, option.tile}.pixels() / Shape{1, option.keeps}.pixels();
  option.work_factor =
      pixels * static_cast<double>(option.calls()) / tiling.frame().graph.input().pixels();
  if (option.least_bytes > memory_bytes) {
    option.ruled_out = fmt::format("does not fit; one of its tensors is {}",
                                   format_bytes(pixels * tiling.widest_bytes_per_pixel()));
  } else if (batch > option.count[kY] * option.count[kX]) {
    option.ruled_out = "the batch is more than the image has tiles";
  }
  return option;
}

double price_of(const TileOption& option) {
  return option.work_factor * std::pow(option.usual_bytes, 0.03);
}

records::TileTable tile_table(const Tiling& tiling, Size image, const TileQuestion& question) {
  records::TileTable table{image, question.memory_bytes, tiling.obstacle().value_or("")};
  const Size whole = tiling.frame().graph.input().size;
  std::vector<Size> tiles = question.tiles;
  std::set<Size> even{whole};
  if (tiling.obstacle()) {
    tiles = {whole};
  } else {
    if (tiles.empty()) {
      for (const int64_t side : kUsualSides) tiles.push_back({side, side});
    }
    even = even_tiles(tiling, question.memory_bytes);
    if (even.empty() && question.tiles.empty())
      tiles.insert(tiles.end(), {{16, 16}, {32, 32}, {64, 64}});
    tiles.insert(tiles.end(), even.begin(), even.end());
  }
  std::set<std::pair<Size, int64_t>> listed;
  for (const Size tile : tiles) {
    const bool is_only_even = even.contains(tile) && std::ranges::count(question.tiles, tile) == 0;
    for (const int64_t batch :
         question.batches.empty() || is_only_even ? std::vector<int64_t>{1} : question.batches) {
      TileOption option = tile_option(tiling, tile, batch, question.memory_bytes);
      option.divides_evenly = even.contains(option.tile);
      const bool is_repeat = !table.options.empty() && table.options.back().tile == option.tile &&
                             option.work_factor == 0;
      if (listed.emplace(option.tile, batch).second && !is_repeat) table.options.push_back(option);
    }
  }
  std::ranges::stable_sort(table.options, {},
                           [](const TileOption& option) { return Shape{1, option.tile}.pixels(); });

  const auto price = [&](const TileOption& option) {
    return std::tuple(!option.ruled_out.empty(), option.usual_bytes > question.memory_bytes,
                      price_of(option));
  };
  const TileOption best = std::ranges::min(table.options, {}, price);
  if (best.ruled_out.empty()) choose(table, tiling, best);
  return table;
}

void choose(records::TileTable& table, const Tiling& tiling, const TileOption& option) {
  table.chosen = option;
  const Grid grid(tiling, option.tile);
  for (const Axis axis : kAxes) {
    table.grid[axis].clear();
    for (int64_t i = 0; i < grid.count()[axis]; ++i) {
      const Grid::Span span = grid.span(axis, i);
      table.grid[axis].push_back({span.input, span.kept, span.output_start});
    }
  }
}

}  // namespace flatout::tune
