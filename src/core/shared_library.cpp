#include "core/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "core/error.h"

// NOLINTBEGIN(concurrency-mt-unsafe): glibc keeps dlerror's text for each thread.
namespace flatout {

namespace fs = std::filesystem;

fs::path own_library_folder() {
  static const fs::path folder = [] {
    Dl_info symbol{};
    void* object = nullptr;
    dladdr1(reinterpret_cast<void*>(own_library_folder), &symbol, &object, RTLD_DL_LINKMAP);
    // The program itself has no name there.
    const char* name = object == nullptr ? "" : static_cast<link_map*>(object)->l_name;
    std::error_code ignored;
    return fs::canonical(*name == 0 ? "/proc/self/exe" : name, ignored)
               .parent_path()
               .parent_path() /
           "lib";
  }();
  return folder;
}

SharedLibrary::SharedLibrary(const std::string& name) {
  const bool is_path = name.contains('/');
  // With links followed, a library finds the others that lie beside it.
  std::error_code missing;
  const fs::path path = canonical(is_path ? fs::path(name) : own_library_folder() / name, missing);
  handle_ = dlopen(missing ? name.c_str() : path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle_ == nullptr) throw Error("{}", dlerror());
}

void* SharedLibrary::address(const char* symbol, bool required) const {
  void* found = dlsym(handle_, symbol);
  if (found == nullptr && required) throw Error("{}", dlerror());
  return found;
}

}  // namespace flatout
// NOLINTEND(concurrency-mt-unsafe)
