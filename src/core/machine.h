#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace flatout {

// What control groups of either version allow this process, its ancestors' limits counted.
struct ContainerLimits {
  std::optional<double> cores;
  std::optional<int64_t> free_bytes;  // Page cache counts as free: the kernel gives it back.
};

// Reads /proc and /sys under `root`.
ContainerLimits read_container_limits(const std::filesystem::path& root = "/");

// The cores that both affinity and the container's quota allow.
int usable_cores();
int64_t available_memory_bytes();

// After handing freed heap memory back to the system.
int64_t resident_bytes();
int64_t peak_resident_bytes();

}  // namespace flatout
