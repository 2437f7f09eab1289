#include "core/machine.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace flatout {
namespace {

namespace fs = std::filesystem;

// One set holds only 1024 processors.
using ProcessorMask = std::array<cpu_set_t, 8>;

// The number after the word `key`, or the word at `position` of a file that has no keys.
std::optional<int64_t> read_number(const fs::path& path, std::string_view key = {},
                                   int position = 0) {
  std::ifstream file(path);
  std::string word;
  while (!key.empty() && file >> word && word != key) {
  }
  for (int skipped = 0; skipped < position; ++skipped) file >> word;
  int64_t number = 0;
  if (file >> number && number >= 0) return number;
  return std::nullopt;
}

// This process's group and all above it, in every hierarchy. Inside a container the mount starts
// at the process's own group, so the deeper paths don't exist and the top one holds the limits.
std::vector<fs::path> control_groups(const fs::path& root) {
  std::vector<fs::path> groups;
  std::ifstream listing(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(listing, id, ':') && std::getline(listing, controllers, ':') &&
         std::getline(listing, path)) {
    groups.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& part : fs::path(path).relative_path()) {
      groups.push_back(groups.back() / part);
    }
  }
  return groups;
}

template <class T>
void lower(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

int within_quota(size_t cores) {
  const auto count = static_cast<double>(cores);
  return std::max(
      1,
      static_cast<int>(std::ceil(std::min(count, read_container_limits().cores.value_or(count)))));
}

int64_t status_bytes(pid_t process, std::string_view key) {
  const fs::path folder = process == 0 ? "self" : std::to_string(process);
  return read_number("/proc" / folder / "status", key).value_or(0) * 1024;
}

}  // namespace

ContainerLimits read_container_limits(const fs::path& root) {
  ContainerLimits limits;
  const auto quota = [&](std::optional<int64_t> allowed_us, std::optional<int64_t> period_us) {
    if (!allowed_us || !period_us) return;
    lower(limits.cores, static_cast<double>(*allowed_us) / static_cast<double>(*period_us));
  };
  for (const fs::path& group : control_groups(root)) {
    const auto memory = [&](const char* limit_file, const char* usage_file,
                            const std::string& prefix) {
      const auto limit = read_number(group / limit_file);
      if (!limit) return;
      int64_t used = read_number(group / usage_file).value_or(0);
      for (const char* cache : {"active_file", "inactive_file"}) {
        used -= read_number(group / "memory.stat", prefix + cache).value_or(0);
      }
      lower(limits.free_bytes, *limit - std::clamp<int64_t>(used, 0, *limit));
    };
    quota(read_number(group / "cpu.max"), read_number(group / "cpu.max", {}, 1));
    quota(read_number(group / "cpu.cfs_quota_us"), read_number(group / "cpu.cfs_period_us"));
    limits.throttled_periods = std::max(
        limits.throttled_periods, read_number(group / "cpu.stat", "nr_throttled").value_or(0));
    memory("memory.max", "memory.current", "");
    memory("memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
  }
  return limits;
}

std::vector<int> allowed_processors() {
  ProcessorMask mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  std::vector<int> allowed;
  for (int processor = 0; processor < static_cast<int>(8 * sizeof(mask)); ++processor) {
    if (CPU_ISSET_S(processor, sizeof(mask), mask.data())) allowed.push_back(processor);
  }
  return allowed;
}

int machine_processors() { return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)); }

int usable_cores() { return within_quota(allowed_processors().size()); }

int usable_physical_cores() { return static_cast<int>(usable_core_list().size()); }

std::vector<std::vector<int>> usable_core_list() {
  std::map<int64_t, std::vector<int>> by_first_sibling;
  for (const int processor : allowed_processors()) {
    const fs::path folder = "/sys/devices/system/cpu/cpu" + std::to_string(processor);
    by_first_sibling[read_number(folder / "topology/thread_siblings_list").value_or(processor)]
        .push_back(processor);
  }
  std::vector<std::vector<int>> cores;
  cores.reserve(by_first_sibling.size());
  for (auto& entry : by_first_sibling) cores.push_back(std::move(entry.second));
  cores.resize(within_quota(cores.size()));
  return cores;
}

void keep_to_processors(const std::vector<int>& processors) {
  ProcessorMask mask{};
  for (const int processor : processors) CPU_SET_S(processor, sizeof(mask), mask.data());
  sched_setaffinity(0, sizeof(mask), mask.data());
}

std::string processor_name() {
  static const std::string name = [] {
    std::ifstream listing("/proc/cpuinfo");
    for (std::string line; std::getline(listing, line);) {
      if (line.starts_with("model name"))
        return line.substr(std::min(line.size(), line.find(':') + 2));
    }
    // ARM boards name themselves here instead.
    std::string board;
    std::getline(std::ifstream("/proc/device-tree/model"), board, '\0');
    return board.empty() ? "CPU" : board;
  }();
  return name;
}

ProcessorTime processor_time() {
  std::set<std::string> names;
  for (const int processor : allowed_processors()) names.insert("cpu" + std::to_string(processor));
  const auto ticks_a_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  ProcessorTime time;
  std::ifstream listing("/proc/stat");
  for (std::string line; std::getline(listing, line) && line.starts_with("cpu");) {
    std::istringstream words(line);
    std::string name;
    std::array<double, 8> ticks{};
    words >> name;
    for (double& count : ticks) words >> count;
    if (!names.contains(name)) continue;
    const auto [user, nice, system, idle, waiting, interrupts, soft_interrupts, stolen] = ticks;
    time.busy_seconds += (user + nice + system) / ticks_a_second;
    time.stolen_seconds += stolen / ticks_a_second;
  }
  return time;
}

double cpu_seconds(pid_t process) {
  clockid_t clock = CLOCK_PROCESS_CPUTIME_ID;
  timespec time{};
  if (process == 0 || clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

int64_t available_memory_bytes() {
  const int64_t system = read_number("/proc/meminfo", "MemAvailable:").value_or(0) * 1024;
  return std::min(system, read_container_limits().free_bytes.value_or(system));
}

int64_t resident_bytes() {
  malloc_trim(0);
  return status_bytes(0, "VmRSS:");
}

// Not getrusage: its figure starts from the size of the process that launched this one.
int64_t peak_resident_bytes(pid_t process) { return status_bytes(process, "VmHWM:"); }

AllocationLimit::AllocationLimit(double more_bytes) {
  getrlimit(RLIMIT_DATA, &saved_);
  const auto wanted = static_cast<rlim_t>(static_cast<double>(status_bytes(0, "VmData:")) +
                                          std::max(0.0, more_bytes));
  const rlimit lowered{std::min(wanted, saved_.rlim_cur), saved_.rlim_max};
  setrlimit(RLIMIT_DATA, &lowered);
}

}  // namespace flatout
