#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace flatout {

// What control groups of either version allow this process, its ancestors' limits counted.
struct ContainerLimits {
  std::optional<double> cores;
  std::optional<int64_t> free_bytes;  // Page cache counts as free: the kernel gives it back.
  int64_t throttled_periods = 0;      // So far: those in which the quota ran out.
};

// Reads /proc and /sys under `root`.
ContainerLimits read_container_limits(const std::filesystem::path& root = "/");

// The numbers of the processors that this thread may run on.
std::vector<int> allowed_processors();
// All that are online, allowed or not.
int machine_processors();
// The cores that both affinity and the container's quota allow.
int usable_cores();
// The same, with the hyperthreads of a core counted once.
int usable_physical_cores();
// Those cores, each as its processors.
std::vector<std::vector<int>> usable_core_list();
// For this thread, and those that it starts. Processors that have gone are passed over.
void keep_to_processors(const std::vector<int>& processors);
std::string processor_name();
int64_t available_memory_bytes();
// The limit where the user gives no --memory.
inline int64_t usual_memory_limit_bytes() { return available_memory_bytes() / 2; }

// Seconds that the allowed processors have worked since the machine started, for anyone, and that
// a hypervisor has kept from them.
struct ProcessorTime {
  double busy_seconds = 0;
  double stolen_seconds = 0;
};
ProcessorTime processor_time();
// Of all of a process's threads. Here and below, process 0 is this one.
double cpu_seconds(pid_t process = 0);

// After handing freed heap memory back to the system.
int64_t resident_bytes();
int64_t peak_resident_bytes(pid_t process = 0);

// While it lives, allocations fail once the process has mapped `more_bytes` beyond what it has now.
class AllocationLimit {
 public:
  explicit AllocationLimit(double more_bytes);
  ~AllocationLimit() { setrlimit(RLIMIT_DATA, &saved_); }
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;

 private:
  rlimit saved_{};
};

}  // namespace flatout
