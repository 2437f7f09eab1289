#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "core/file.h"
#include "core/pages.h"

namespace flatout {

// Bytes that are put aside and read back: in memory, or in a file that has no name, and so goes
// with the process however that ends.
class Spill {
 public:
  // In memory if there is no `folder`. Throws Error if its disk has no room.
  Spill(int64_t bytes, const std::optional<std::filesystem::path>& folder);

  // Thread-safe for distinct bytes. They don't throw; check() does, for any that has failed.
  void write(int64_t offset, std::span<const std::byte> from);
  void read(int64_t offset, std::span<std::byte> to) const;
  void check() const;

 private:
  template <class Byte, class Transfer>
  void transfer(int64_t offset, std::span<Byte> bytes, Transfer call) const;

  Pages memory_;
  std::filesystem::path folder_;
  File file_;
  mutable std::atomic<int> failure_{0};
};

// TMPDIR, or else `usual`. Never /tmp unasked, which is often memory.
std::filesystem::path spill_folder(const std::filesystem::path& usual = "/var/tmp");

}  // namespace flatout
