#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace flatout::measure {

// An idle process runs only where nothing else wants to; a real-time one, before all else.
enum class Priority : uint8_t { kUsual, kIdle, kRealTime };

// Where on the machine a process may run.
struct Niche {
  std::vector<int> processors;  // None for all that are allowed.
  Priority priority = Priority::kUsual;

  bool operator==(const Niche&) const = default;
};

// What each worker, or other program, is allowed.
struct Limits {
  int64_t memory_bytes = 0;
  std::optional<double> timeout_seconds;  // For any one step; otherwise what the step suggests.
  std::stop_token stop;
  Niche niche;
};

// Starts flatout-worker in `niche`: to answer requests, or with a command to watch over that.
std::vector<std::string> worker_command(const Niche& niche,
                                        const std::vector<std::string>& command = {});
// In the worker, from the two words that stand for it. Threads and children inherit it.
void enter_niche(const std::string& processors, const std::string& priority);

}  // namespace flatout::measure
