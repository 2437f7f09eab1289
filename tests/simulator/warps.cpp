#include "warps.h"

#include <ucontext.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <ranges>
#include <span>

#include "queue.h"
#include "stream/cuda/warp_instructions.h"

namespace simulator {
namespace {

using flatout::stream::cuda::kLanes;
using flatout::stream::cuda::Words;

struct Copy {
  uint4* to;
  const uint4* from;  // Null for zeros.
};

struct Thread {
  enum class State : uint8_t { kRuns, kAwaitsBlock, kIsDone };

  State state = State::kRuns;
  ucontext_t context{};
  std::vector<std::byte> stack = std::vector<std::byte>(64 << 10);
  std::deque<std::vector<Copy>> batches{1};
  size_t exchanges = 0;
};

// What a thread shows to the rest of its warp.
struct Offer {
  Words<4> a{};
  Words<2> b{};
};

struct Running {
  int block;
  int blocks;
  const std::function<void()>& body;
  std::vector<Thread> threads;
  unsigned index = 0;
  ucontext_t scheduler{};
  // Two in turn, as the first lane offers again before the last has looked.
  std::array<std::array<Offer, kLanes>, 2> offers{};

  Thread& thread() { return threads[index]; }
  unsigned lane() const { return index % kLanes; }
  void pause() { swapcontext(&thread().context, &scheduler); }

  std::span<const Offer, kLanes> exchange(const Offer& own) {
    auto& all = offers[thread().exchanges++ % 2];
    all[lane()] = own;
    pause();
    return all;
  }

  void run_warp(unsigned first) {
    const auto warp = std::span(threads).subspan(first, kLanes);
    for (Thread& each : warp) each.state = Thread::State::kRuns;
    while (warp.front().state == Thread::State::kRuns) {
      for (index = first; index < first + kLanes; ++index) {
        swapcontext(&scheduler, &thread().context);
        require(thread().state == warp.front().state, "a warp's threads must keep together");
      }
    }
  }
};

thread_local Running* running = nullptr;

void start_thread() {
  running->body();
  running->thread().state = Thread::State::kIsDone;
}

// Apart, as getcontext may return twice for all that the compiler knows.
[[gnu::noinline]] void prepare(Thread& thread) {
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.data(), .ss_size = thread.stack.size()};
  thread.context.uc_link = &running->scheduler;
  makecontext(&thread.context, start_thread, 0);
}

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

}  // namespace

void run_block(int block, int blocks, int threads, const std::function<void()>& thread) {
  Running state{block, blocks, thread, std::vector<Thread>(threads)};
  running = &state;
  for (Thread& each : state.threads) prepare(each);
  while (state.threads.front().state != Thread::State::kIsDone) {
    for (int first = 0; first < threads; first += kLanes) {
      state.run_warp(first);
      require(state.threads[first].state == state.threads.front().state,
              "all warps must reach a barrier");
    }
  }
  running = nullptr;
}

}  // namespace simulator

namespace flatout::stream::cuda {

using simulator::running;

unsigned thread_index() { return running->index; }
int block_index() { return running->block; }
int block_count() { return running->blocks; }
void await_block() {
  running->thread().state = simulator::Thread::State::kAwaitsBlock;
  running->pause();
}

// Four neighbouring lanes hold a row of `a`, or a column of `b`.
template <class Operand>
void multiply_add(Sums& sums, const Words<4>& a, const Words<2>& b) {
  const auto offers = running->exchange({a, b});
  for (size_t i = 0; i < sums.size(); ++i) {
    const size_t row = running->lane() / 4;
    const size_t column = running->lane() % 4 * size_t{2} + i % 2;
    double total = sums[i];
    for (size_t word = 0; word < 8; ++word)
      total += simulator::dot<Operand>(offers[row * 4 + word % 4].a[word / 4 * 2 + i / 2],
                                       offers[column * 4 + word % 4].b[word / 4]);
    sums[i] = static_cast<float>(total);
    if (std::abs(sums[i]) > std::abs(total)) sums[i] = std::nextafter(sums[i], 0.0F);
  }
}
template void multiply_add<float>(Sums&, const Words<4>&, const Words<2>&);
template void multiply_add<__half>(Sums&, const Words<4>&, const Words<2>&);
template void multiply_add<__nv_bfloat16>(Sums&, const Words<4>&, const Words<2>&);

uint32_t to_tf32(uint32_t bits) {
  return std::isfinite(std::bit_cast<float>(bits)) ? (bits + 0x1000) & ~0x1fffU : bits;
}
uint32_t bf16_pair(float high, float low) {
  const auto bits = [](float value) -> uint32_t {
    return std::bit_cast<uint16_t>(__nv_bfloat16(value));
  };
  return bits(high) << 16 | bits(low);
}

// Each eight lanes name the rows of one matrix.
Words<4> load_pixels(const uint4* shared) {
  const auto offers = running->exchange({std::bit_cast<Words<4>>(*shared)});
  Words<4> words{};
  for (size_t i = 0; i < words.size(); ++i)
    words[i] = offers[i * 8 + running->lane() / 4].a[running->lane() % 4];
  return words;
}

void start_copy(uint4* shared, const uint4* global, bool reads) {
  simulator::require(!reads || (simulator::is_on_device(global, sizeof(uint4)) &&
                                reinterpret_cast<uintptr_t>(global) % sizeof(uint4) == 0),
                     "a copy must read aligned memory of the device");
  *shared = {~0U, ~0U, ~0U, ~0U};
  running->thread().batches.back().push_back({shared, reads ? global : nullptr});
}
void end_batch_of_copies() { running->thread().batches.emplace_back(); }

template <int kLatest>
void await_copies() {
  for (auto& batches = running->thread().batches; batches.size() > kLatest + 1;
       batches.pop_front()) {
    for (const auto [to, from] : batches.front()) *to = from != nullptr ? *from : uint4{};
  }
}
template void await_copies<0>();
template void await_copies<1>();
template void await_copies<2>();

}  // namespace flatout::stream::cuda
