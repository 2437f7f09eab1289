#include "threads.h"

#include <ucontext.h>

#include "queue.h"

namespace simulator {
namespace {

struct Thread {
  enum class State : uint8_t { kRuns, kWaits, kIsDone };

  State state = State::kRuns;
  ucontext_t context{};
  std::vector<std::byte> stack = std::vector<std::byte>(64 << 10);
  Batches copies;
  Batches products;
  size_t exchanges = 0;
  size_t meetings = 0;
};

struct Running {
  int block;
  int blocks;
  const std::function<void()>& body;
  std::vector<Thread> threads;
  unsigned index = 0;
  size_t arrivals = 0;  // At meetings of the whole block.
  bool has_moved = true;
  ucontext_t scheduler{};
  // Two in turn, as the first lane offers again before the last has looked.
  std::array<Offers, 2> offers{};

  Thread& thread() { return threads[index]; }
  void pause(Thread::State state) {
    thread().state = state;
    has_moved = has_moved || state != Thread::State::kWaits;
    swapcontext(&thread().context, &scheduler);
  }

  void run_warp(unsigned first) {
    const Thread& leader = threads[first];
    while (leader.state != Thread::State::kIsDone) {
      for (index = first; index < first + kLanes; ++index) {
        swapcontext(&scheduler, &thread().context);
        require(thread().state == leader.state, "a warp's threads must keep together");
      }
      if (leader.state == Thread::State::kWaits) return;
    }
  }
};

thread_local Running* running = nullptr;

void start_thread() {
  running->body();
  running->pause(Thread::State::kIsDone);
}

// Apart, as getcontext may return twice for all that the compiler knows.
[[gnu::noinline]] void prepare(Thread& thread) {
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.data(), .ss_size = thread.stack.size()};
  makecontext(&thread.context, start_thread, 0);
}

}  // namespace

void run_block(int block, int blocks, int threads, const std::function<void()>& thread) {
  Running state{block, blocks, thread, std::vector<Thread>(threads)};
  running = &state;
  for (Thread& each : state.threads) prepare(each);
  while (std::exchange(state.has_moved, false)) {
    for (int first = 0; first < threads; first += kLanes) state.run_warp(first);
  }
  require(std::ranges::count(state.threads, Thread::State::kIsDone, &Thread::state) == threads,
          "no warp may wait for ever");
  running = nullptr;
}

Batches& own_copies() { return running->thread().copies; }
Batches& own_products() { return running->thread().products; }

std::span<const Offer, kLanes> exchange(const Offer& own) {
  Offers& all = running->offers[running->thread().exchanges++ % 2];
  all[running->index % kLanes] = own;
  running->pause(Thread::State::kRuns);
  return all;
}

void await(const std::function<bool()>& is_ready) {
  running->pause(Thread::State::kRuns);
  while (!is_ready()) running->pause(Thread::State::kWaits);
}

}  // namespace simulator

namespace flatout::stream::cuda {

using simulator::running;

unsigned thread_index() { return running->index; }
int block_index() { return running->block; }
int block_count() { return running->blocks; }
void await_block() {
  ++running->arrivals;
  const size_t needed = ++running->thread().meetings * running->threads.size();
  simulator::await([=] { return running->arrivals >= needed; });
}

}  // namespace flatout::stream::cuda
