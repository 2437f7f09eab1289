#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/range.h"

namespace flatout::records {

// One way to cut an image into equal tiles.
struct TileOption {
  Size tile{};  // The network's input, halo included.
  int64_t batch = 1;
  Size keeps{};  // Of an inner tile, in input pixels.
  Size count{};
  bool divides_evenly = false;
  double inner_work = 0;   // An inner tile's pixels over those that it keeps.
  double work_factor = 0;  // The pixels of all calls over those of one call on the whole image.
  double least_bytes = 0;  // Of the activations that are alive at once.
  double usual_bytes = 0;  // With what an engine adds.
  std::string ruled_out;   // Why, if it is.

  int64_t calls() const { return ceil_div(count[kY] * count[kX], batch); }
};

// One tile's place along an axis.
struct Span {
  Range input;               // In the image. Beyond it, the edge is repeated.
  Range kept;                // In the result.
  int64_t output_start = 0;  // Where the tile's own output starts in the result.
};

// What arithmetic alone says of tiling one image.
struct TileTable {
  Size image{};
  double memory_bytes = 0;
  std::string obstacle;  // Why tiles would not be exact, if they wouldn't.
  std::vector<TileOption> options;
  std::optional<TileOption> chosen;
  PerAxis<std::vector<Span>> grid;  // Of the chosen one.
};

}  // namespace flatout::records
