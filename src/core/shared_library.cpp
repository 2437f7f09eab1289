#include "core/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "core/error.h"

namespace flatout {

void* load_symbol(const std::string& library, const char* symbol) {
  std::error_code ignored;
  const auto program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  const auto bundled = program.parent_path().parent_path() / "lib" / library;
  const bool is_bundled = library.find('/') == std::string::npos && exists(bundled, ignored);
  void* handle = dlopen(is_bundled ? bundled.c_str() : library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* address = handle == nullptr ? nullptr : dlsym(handle, symbol);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps it for each thread.
  if (address == nullptr) throw Error("{}", dlerror());
  return address;
}

}  // namespace flatout
