#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.h"

namespace flatout {

// "PATH: ACTION: the system's words for errno".
Error system_error(const std::filesystem::path& path, std::string_view action);

// An open file descriptor.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  // Opens for reading. Throws Error unless `path` is a readable, regular file with something in it.
  static File open_input(const std::filesystem::path& path);

  int descriptor() const { return descriptor_; }
  int64_t size() const;
  // Fewer than `count` bytes only where the file ends or fails.
  std::string read_at(int64_t offset, int64_t count) const;

 private:
  int descriptor_;
};

}  // namespace flatout
