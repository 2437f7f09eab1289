#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

#include "core/error.h"

namespace flatout::pipeline {

// A thread that decodes or encodes beside the engine, and the lock under which the two meet.
// Declare it after all that its work uses: destroying it stops the work and waits for it.
class CodecThread {
 public:
  explicit CodecThread(const std::stop_token& stop)
      : on_stop_(stop, [this] { fail(std::make_exception_ptr(Cancelled())); }) {}
  ~CodecThread() { fail(std::make_exception_ptr(Cancelled())); }

  void start(std::function<void()> work) {
    thread_ = std::jthread([this, work = std::move(work)] {
      try {
        work();
      } catch (...) {
        fail(std::current_exception());
      }
    });
  }

  // Returns, holding the lock, once `is_ready()`. Throws what the work threw, or Cancelled.
  template <class Ready>
  std::unique_lock<std::mutex> wait(const Ready& is_ready) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || is_ready(); });
    if (failure_) std::rethrow_exception(failure_);
    return lock;
  }

  // Runs `change` under the lock. It returns whether the other side may now have something to do.
  template <class Change>
  void update(const Change& change) {
    const std::scoped_lock lock(mutex_);
    if (change()) changed_.notify_all();
  }

 private:
  void fail(const std::exception_ptr& failure) {
    update([&] {
      if (!failure_) failure_ = failure;
      return true;
    });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr failure_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::jthread thread_;
};

}  // namespace flatout::pipeline
