#pragma once

#include "stream/cuda/warp_instructions.h"

// What Hopper's kernel asks of the GPU beyond those. warpgroups.cu has the real instructions, and
// the tests' simulator has stand-ins.
namespace flatout::stream::cuda {

inline constexpr int kWarpgroupThreads = 4 * kLanes;

// A warpgroup that copies gives up registers, for two that multiply.
__device__ void keep_few_registers();
__device__ void take_many_registers();

// It lies in shared memory. A phase ends when so many have arrived and its bulk copies are done.
enum class Barrier : uint64_t {};
__device__ void set_up(Barrier* barrier, int arrivals);
__device__ void arrive(Barrier* barrier);
// Once all that this thread has started with start_copy() is there.
__device__ void arrive_after_copies(Barrier* barrier);
// Returns if the current phase's number, counted from 0, has the other parity.
__device__ void await_phase(Barrier* barrier, int parity);
__device__ void start_bulk_copy(uint4* shared, const uint4* global, int units, Barrier* barrier);

// Four warps start to multiply 16 pixels each by the same outputs, over 32 bytes of inputs. Each
// matrix of `weights` is laid out as weight_place() says, and `stride` units after the one before.
template <class Operand, bool kAdds, size_t kCount>
__device__ void start_product(std::array<Sums, kCount>& sums, const Words<4>& a,
                              const uint4* weights, int stride);
// Comes between other uses of registers and products, and between products of two types.
__device__ void begin_products();
__device__ void end_batch_of_products();
template <int kLatest>
__device__ void await_products();
// Keeps the compiler from moving work on a register past the three above.
__device__ void pin(float& value);
__device__ void pin(uint32_t& value);

}  // namespace flatout::stream::cuda
