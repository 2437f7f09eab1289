#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace flatout {

// Threads that share short loops, tens of thousands of them a second, with denormals flushed.
//
// OpenMP and pthreadpool end a loop when every thread has reported, so one thread that has lost
// its core to an image codec stalls all the others. Here a loop ends when its tasks are done.
class Team {
 public:
  // `worker` is below size() and unique among the tasks that are running. Must not throw.
  using Task = std::function<void(int64_t index, int worker)>;

  explicit Team(int threads);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return static_cast<int>(shares_.size()); }

  // Runs tasks 0 to count - 1 with the caller as worker 0. Each worker takes its own run of
  // indices in rising order, so that it meets its own cached data again, then helps the others.
  void for_each(int64_t count, const Task& task);

 private:
  // The unclaimed indices: the first in the high half, the end in the low half.
  struct alignas(128) Share {
    std::atomic<uint64_t> span{0};
  };

  void work(int worker);
  void serve(int worker);

  std::vector<Share> shares_;
  const Task* task_ = nullptr;  // Valid for whoever holds a claimed index.
  alignas(128) std::atomic<uint32_t> unfinished_{0};
  alignas(128) std::atomic<uint32_t> round_{0};
  std::atomic<bool> closing_{false};
  std::vector<std::thread> threads_;
};

}  // namespace flatout
