#include "core/scratch_folder.h"

#include <cstdlib>

#include "core/environment.h"
#include "core/file.h"

namespace flatout {

ScratchFolder::ScratchFolder() {
  const std::filesystem::path parent = environment("TMPDIR").value_or("/tmp");
  std::string name = parent / "flatout-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw system_error(parent, "cannot make a temporary folder there (TMPDIR names another)");
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace flatout
