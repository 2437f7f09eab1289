#pragma once

#include <optional>
#include <vector>

#include "core/range.h"
#include "stream/cpu/kernels/kernels.h"

namespace flatout::stream::cpu {

// The pixels' side of matrix products. After a rectifier, many channels are zero in all the pixels
// of a block; leaving them out changes no sum.
class Operand {
 public:
  void clear() { chunks_.clear(); }
  void add(Chunk chunk) { chunks_.push_back(chunk); }

  // Divides `count` pixels into blocks, for panels of up to `vectors`. With a `probe`, each leaves
  // out the channels that are zero at that offset from its pixels.
  void divide(const Kernels& kernels, int64_t count, int64_t vectors, std::optional<int64_t> probe);

  // A product lacks its weights and its output, and is valid until the next divide().
  const Product& whole() const { return whole_; }
  // Replaces the last part that was selected.
  const Product& select(Range channels);
  const Product& selected() const { return selected_; }

 private:
  std::vector<Chunk> chunks_;
  std::vector<Term> terms_;
  int64_t lanes_ = 0;
  std::vector<PixelBlock> blocks_;
  std::vector<PixelBlock> selected_blocks_;
  Product whole_;
  Product selected_;
};

}  // namespace flatout::stream::cpu
