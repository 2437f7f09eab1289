#include "core/pages.h"

#include <sys/mman.h>

#include <new>

#include "core/units.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace flatout {

Pages::Pages(int64_t floats) : size_(floats) {
  constexpr size_t kHugePage = 2 * kMegabyte;
  const size_t bytes = floats * sizeof(float);
  const size_t mapped = bytes + kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(start, [mapped](void* mapping) {
    ASAN_UNPOISON_MEMORY_REGION(mapping, mapped);
    munmap(mapping, mapped);
  });
  size_t space = mapped;
  data_ = static_cast<float*>(std::align(kHugePage, bytes, start, space));
  madvise(data_, bytes, MADV_HUGEPAGE);
  ASAN_POISON_MEMORY_REGION(data_ + floats, space - bytes);
}

}  // namespace flatout
