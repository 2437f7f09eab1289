#pragma once

#include <filesystem>
#include <string>

namespace flatout {

// The lib/ that holds this library, or lies beside this program's bin/: the modules, the worker,
// and links to engines.
std::filesystem::path own_library_folder();

// A library that stays open for the rest of the process.
class SharedLibrary {
 public:
  // `name` is a path, or is looked for in own_library_folder() and then among the system's
  // libraries. Throws Error with the loader's reason.
  explicit SharedLibrary(const std::string& name);

  // Null if it has none.
  template <class Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol, false));
  }
  // Throws Error if it has none.
  template <class Function>
  Function* get(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol, true));
  }

 private:
  void* address(const char* symbol, bool required) const;

  void* handle_;
};

}  // namespace flatout
