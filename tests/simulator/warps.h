#pragma once

#include <functional>

// Stands in for the instructions in warp_instructions.h, as the PTX manual describes them. Each
// warp runs as far ahead of the next as barriers allow. A copy spoils its place at once, and
// arrives as late as it may.
namespace simulator {

// Calls `thread` for each thread of one block of `blocks`.
void run_block(int block, int blocks, int threads, const std::function<void()>& thread);

}  // namespace simulator
