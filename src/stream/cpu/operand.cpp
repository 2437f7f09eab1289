#include "stream/cpu/operand.h"

namespace flatout::stream::cpu {

void Operand::divide(const Kernels& kernels, int64_t count, int64_t vectors,
                     std::optional<int64_t> probe) {
  lanes_ = kernels.lanes;
  blocks_.resize(ceil_div(count, kernels.block_pixels(vectors)));
  terms_.resize(
      std::max(terms_.size(), ((probe ? blocks_.size() : 1) * chunks_.size() + 1) * lanes_));
  whole_ = {.blocks = blocks_};
  Term* list = terms_.data();
  for (const auto [pixels, depth] : chunks_) {
    for (int64_t lane = 0; !probe && lane < depth; ++lane)
      list[whole_.depth + lane] = {pixels + lane, (whole_.depth + lane) * lanes_};
    whole_.depth += depth;
  }

  auto [least, longer] = std::div(count, std::ssize(blocks_));
  int64_t first = 0;
  for (PixelBlock& block : blocks_) {
    block = {first, least + (longer-- > 0 ? 1 : 0), {list, list + whole_.depth}};
    if (probe) {
      const Term* start = list;
      list = kernels.list_nonzero(chunks_, *probe + first * lanes_, block.count, list);
      block.terms = {start, list};
    }
    first += block.count;
    whole_.steps += std::ssize(block.terms);
  }
}

const Product& Operand::select(Range channels) {
  if (channels.size() == whole_.depth) return selected_ = whole_;
  selected_blocks_ = blocks_;
  selected_ = {.blocks = selected_blocks_, .depth = channels.end};
  for (PixelBlock& block : selected_blocks_) {
    const auto first_from = [&](int64_t channel) {
      return std::ranges::lower_bound(block.terms, channel * lanes_, {}, &Term::row);
    };
    block.terms = {first_from(channels.begin), first_from(channels.end)};
    selected_.steps += std::ssize(block.terms);
  }
  return selected_;
}

}  // namespace flatout::stream::cpu
