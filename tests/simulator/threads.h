#pragma once

#include <array>
#include <deque>
#include <functional>
#include <span>

#include "stream/cuda/warp_instructions.h"

// The threads of one block, as fibres. Each warp runs as far ahead of the next as it may.
namespace simulator {

// Calls `thread` for each thread of one block of `blocks`.
void run_block(int block, int blocks, int threads, const std::function<void()>& thread);

// Work that a thread has started. It is done as late as it may be.
using Batch = std::vector<std::function<void()>>;
struct Batches {
  std::deque<Batch> all{1};

  void finish_all_but(size_t latest) {
    for (; all.size() > latest + 1; all.pop_front()) {
      for (const auto& work : all.front()) work();
    }
  }
};

// The rest is for those threads.
Batches& own_copies();
Batches& own_products();

// What a thread shows to the rest of its warp.
struct Offer {
  flatout::stream::cuda::Words<4> a{};
  flatout::stream::cuda::Words<2> b{};
};
using flatout::stream::cuda::kLanes;
using Offers = std::array<Offer, kLanes>;
std::span<const Offer, kLanes> exchange(const Offer& own);

// Lets the other warps run until then.
void await(const std::function<bool()>& is_ready);

}  // namespace simulator
