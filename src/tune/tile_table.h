#pragma once

#include "graph/tiling.h"
#include "records/tile_record.h"

// Which tiles can work, by arithmetic alone.
namespace flatout::tune {

// Throws UsageError for an image whose grid would be too long to list.
void require_side_limit(Size image);

struct TileQuestion {
  double memory_bytes = 0;
  // With their halos. If there are none, the usual squares. The even cuts are added to either.
  std::vector<Size> tiles;
  std::vector<int64_t> batches;  // If there are none, 1.
};

records::TileOption tile_option(const graph::Tiling& tiling, Size tile, int64_t batch,
                                double memory_bytes);

// Lower is better. Memory has a price: a tile must save 2% of the work to be worth twice as much.
double price_of(const records::TileOption& option);

// Chooses the one of the lowest price, among those that fit with an engine's usual slack if any do.
records::TileTable tile_table(const graph::Tiling& tiling, Size image,
                              const TileQuestion& question);

void choose(records::TileTable& table, const graph::Tiling& tiling,
            const records::TileOption& option);

}  // namespace flatout::tune
