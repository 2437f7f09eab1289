#include "core/machine.h"

#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace flatout {
namespace {

namespace fs = std::filesystem;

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
    memory("memory.max", "memory.current", "");
    memory("memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
  }
  return limits;
}

int usable_cores() {
  std::array<cpu_set_t, 8> mask{};  // One set holds only 1024 processors.
  sched_getaffinity(0, sizeof(mask), mask.data());
  const double allowed = CPU_COUNT_S(sizeof(mask), mask.data());
  const double cores = std::min(allowed, read_container_limits().cores.value_or(allowed));
  return std::max(1, static_cast<int>(std::ceil(cores)));
}

int64_t available_memory_bytes() {
  const int64_t system = read_number("/proc/meminfo", "MemAvailable:").value_or(0) * 1024;
  return std::min(system, read_container_limits().free_bytes.value_or(system));
}

int64_t resident_bytes() {
  malloc_trim(0);
  return read_number("/proc/self/status", "VmRSS:").value_or(0) * 1024;
}

// Not getrusage: its figure starts from the size of the process that launched this one.
int64_t peak_resident_bytes() {
  return read_number("/proc/self/status", "VmHWM:").value_or(0) * 1024;
}

}  // namespace flatout
