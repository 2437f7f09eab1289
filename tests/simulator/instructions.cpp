// Stands in for the instructions of warps and warpgroups, as the PTX manual describes them. A copy
// spoils its place at once.

#include <bit>
#include <cmath>
#include <map>

#include "kernel_on_warps.h"
#include "queue.h"
#include "stream/cuda/warpgroup_instructions.h"
#include "threads.h"

namespace flatout::stream::cuda {
namespace {

using simulator::own_copies;
using simulator::own_products;

template <class Operand>
double dot(uint32_t a, uint32_t b) {
  const auto value = [](uint32_t bits) -> double {
    if constexpr (std::is_same_v<Operand, float>) {
      return std::bit_cast<float>(bits & ~0x1fffU);
    } else {
      return static_cast<float>(std::bit_cast<Operand>(static_cast<uint16_t>(bits)));
    }
  };
  return value(a) * value(b) + (sizeof(Operand) == 2 ? value(a >> 16) * value(b >> 16) : 0);
}

// Four neighbouring lanes hold a row of `a`. `weight` gives a word of a column.
template <class Operand>
void add_product(Sums& sums, std::span<const simulator::Offer> offers, const auto& weight) {
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t row = lane() / 4;
    const size_t column = lane() % 4 * size_t{2} + i % 2;
    double total = sums[i];
    for (size_t word = 0; word < 8; ++word)
      total +=
          dot<Operand>(offers[row * 4 + word % 4].a[word / 4 * 2 + i / 2], weight(column, word));
    sums[i] = static_cast<float>(total);
    if (std::abs(sums[i]) > std::abs(total)) sums[i] = std::nextafter(sums[i], 0.0F);
  }
}

std::function<void()> copy_of(uint4* shared, const uint4* global, size_t units) {
  simulator::require(simulator::is_on_device(global, units * sizeof(uint4)) &&
                         reinterpret_cast<uintptr_t>(global) % sizeof(uint4) == 0,
                     "a copy must read aligned memory of the device");
  std::fill_n(shared, units, uint4{~0U, ~0U, ~0U, ~0U});
  return [=] { std::copy_n(global, units, shared); };
}

struct Phases {
  int arrivals = 0;
  int arrived = 0;
  simulator::Batch copies;
};
Phases& phases_of(Barrier* barrier) {
  thread_local std::map<Barrier*, Phases> all;
  return all[barrier];
}

}  // namespace

template <class Operand>
void multiply_add(Sums& sums, const Words<4>& a, const Words<2>& b) {
  const auto offers = simulator::exchange({a, b});
  add_product<Operand>(sums, offers, [&](size_t column, size_t word) {
    return offers[column * 4 + word % 4].b[word / 4];
  });
}
template void multiply_add<float>(Sums&, const Words<4>&, const Words<2>&);
template void multiply_add<__half>(Sums&, const Words<4>&, const Words<2>&);
template void multiply_add<__nv_bfloat16>(Sums&, const Words<4>&, const Words<2>&);

uint32_t to_tf32(uint32_t bits) {
  return std::isfinite(std::bit_cast<float>(bits)) ? (bits + 0x1000) & ~0x1fffU : bits;
}

Words<4> load_matrices(const uint4* shared) {
  const auto offers = simulator::exchange({std::bit_cast<Words<4>>(*shared)});
  Words<4> words{};
  for (size_t i = 0; i < words.size(); ++i) words[i] = offers[i * 8 + lane() / 4].a[lane() % 4];
  return words;
}

void store_if(bool stores, uint4* global, uint4 value) {
  if (stores) *global = value;
}

void start_copy(uint4* shared, const uint4* global, bool reads) {
  *shared = {~0U, ~0U, ~0U, ~0U};
  own_copies().all.back().push_back(reads ? copy_of(shared, global, 1) : [=] { *shared = {}; });
}
void end_batch_of_copies() { own_copies().all.emplace_back(); }
template <int kLatest>
void await_copies() {
  own_copies().finish_all_but(kLatest);
}
template void await_copies<0>();
template void await_copies<1>();
template void await_copies<2>();

// The barrier's own word counts its phases.
void set_up(Barrier* barrier, int arrivals) {
  *barrier = {};
  phases_of(barrier) = {arrivals};
}
void arrive(Barrier* barrier) {
  Phases& phases = phases_of(barrier);
  if (++phases.arrived < phases.arrivals) return;
  for (const auto& copy : std::exchange(phases, {phases.arrivals}).copies) copy();
  *barrier = Barrier{std::to_underlying(*barrier) + 1};
}
void arrive_after_copies(Barrier* barrier) {
  phases_of(barrier).copies.append_range(std::exchange(own_copies().all.back(), {}));
  arrive(barrier);
}
void await_phase(Barrier* barrier, int parity) {
  simulator::await([=] { return std::cmp_not_equal(std::to_underlying(*barrier) % 2, parity); });
}
void start_bulk_copy(uint4* shared, const uint4* global, int units, Barrier* barrier) {
  phases_of(barrier).copies.push_back(copy_of(shared, global, units));
}

template <class Operand>
void start_product(std::span<Sums> sums, bool adds, const Words<4>& a, const uint4* weights,
                   int stride) {
  simulator::Offers offers;
  std::ranges::copy(simulator::exchange({a}), offers.begin());
  own_products().all.back().emplace_back([=] {
    const uint4* matrix = weights;
    for (Sums& each : sums) {
      if (!adds) each = {};
      add_product<Operand>(each, offers, [&](size_t column, size_t word) {
        return std::bit_cast<Words<4>>(matrix[word / 4 * 8 + column])[word % 4];
      });
      matrix += stride;
    }
  });
}
template void start_product<float>(std::span<Sums>, bool, const Words<4>&, const uint4*, int);
template void start_product<__half>(std::span<Sums>, bool, const Words<4>&, const uint4*, int);
template void start_product<__nv_bfloat16>(std::span<Sums>, bool, const Words<4>&, const uint4*,
                                           int);

void end_batch_of_products() { own_products().all.emplace_back(); }
template <int kLatest>
void await_products() {
  own_products().finish_all_but(kLatest);
}
template void await_products<0>();
template void await_products<1>();

// These are for the compiler and the hardware alone.
void keep_few_registers() {}
void take_many_registers() {}
void begin_products() {}
void pin(float& /*value*/) {}
void pin(uint32_t& /*value*/) {}

}  // namespace flatout::stream::cuda
