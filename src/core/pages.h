#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace flatout {

// A large zeroed array of floats, mapped apart from the heap and on huge pages where the system
// has them, which spares streaming kernels most page faults and TLB misses.
class Pages {
 public:
  Pages() = default;
  explicit Pages(int64_t floats);

  float* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  std::shared_ptr<void> mapping_;
  float* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace flatout
