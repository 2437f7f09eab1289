#include "core/team.h"

#include <chrono>
#include <optional>

#include "core/denormals.h"
#include "core/range.h"

namespace flatout {
namespace {

// Longer than a task, so that a busy team never sleeps; much shorter than a time slice.
constexpr std::chrono::microseconds kSpin{200};

// Yielding leaves the core to any thread with real work, and costs little when there is none.
void await_change(const std::atomic<uint32_t>& value, uint32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  while (value.load() == old && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
  value.wait(old);
}

std::optional<uint32_t> claim(std::atomic<uint64_t>& span, bool from_front) {
  uint64_t seen = span.load();
  while (true) {
    const auto first = static_cast<uint32_t>(seen >> 32);
    const auto end = static_cast<uint32_t>(seen);
    if (first >= end) return std::nullopt;
    if (span.compare_exchange_weak(seen, from_front ? seen + (uint64_t{1} << 32) : seen - 1)) {
      return from_front ? first : end - 1;
    }
  }
}

}  // namespace

Team::Team(int threads) : shares_(threads) {
  try {
    for (int worker = 1; worker < threads; ++worker) {
      threads_.emplace_back(&Team::serve, this, worker);
    }
  } catch (const std::system_error&) {
    // The system allows no more threads. Those that started take over the others' shares.
    return;
  }
}

Team::~Team() {
  closing_ = true;
  ++round_;
  round_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Team::for_each(int64_t count, const Task& task) {
  const FlushDenormals flush;
  if (count <= 1 || size() == 1) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  task_ = &task;
  unfinished_ = static_cast<uint32_t>(count);
  for (int worker = 0; worker < size(); ++worker) {
    const Range share = Range{0, count}.piece(worker, size());
    shares_[worker].span = static_cast<uint64_t>(share.begin << 32 | share.end);
  }
  ++round_;
  round_.notify_all();
  work(0);
  while (const uint32_t left = unfinished_.load()) await_change(unfinished_, left);
}

void Team::work(int worker) {
  uint32_t done = 0;
  for (int offset = 0; offset < size(); ++offset) {
    Share& share = shares_[(worker + offset) % size()];
    while (const auto index = claim(share.span, offset == 0)) {
      (*task_)(*index, worker);
      ++done;
    }
  }
  if (done > 0 && unfinished_.fetch_sub(done) == done) unfinished_.notify_all();
}

void Team::serve(int worker) {
  const FlushDenormals flush;
  for (uint32_t seen = 0;;) {
    await_change(round_, seen);
    seen = round_.load();
    if (closing_) return;
    work(worker);
  }
}

}  // namespace flatout
