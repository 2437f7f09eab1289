#include "core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace flatout {

Error system_error(const std::filesystem::path& path, std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  return Error("{}: {}: {}", path.string(), action, cause);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open_input(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would hang.
  File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0) {
    throw system_error(path, "cannot read it");
  }
  if (S_ISDIR(status.st_mode)) throw Error("{}: is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) throw Error("{}: is not a regular file", path.string());
  if (status.st_size == 0) throw Error("{}: the file is empty", path.string());
  return file;
}

int64_t File::size() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

std::string File::read_at(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  int64_t filled = 0;
  while (filled < count) {
    const ssize_t got = pread(descriptor_, &bytes[filled], count - filled, offset + filled);
    if (got <= 0) break;
    filled += got;
  }
  bytes.resize(filled);
  return bytes;
}

}  // namespace flatout
