#include "core/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <random>

#include "core/units.h"

namespace flatout {

namespace fs = std::filesystem;

namespace {

// Also a link to a file that doesn't exist yet. A loop is left for stat() to report.
fs::path follow_links(fs::path path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

}  // namespace

OutputFile::OutputFile(fs::path path)
    : path_(std::move(path)), destination_(follow_links(fs::absolute(path_))) {
  struct stat old{};
  const bool replaces = stat(destination_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    throw Error("{}: cannot write it: it is {}", path_.string(),
                S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  }
  if (replaces ? access(destination_.c_str(), W_OK) != 0 : errno != ENOENT) {
    throw system_error(path_, "cannot write it");
  }

  const fs::path folder = destination_.parent_path();
  temporary_ = folder / fmt::format(".flatout-{}-{:08x}", getpid(), std::random_device()());
  file_ = File(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (descriptor() < 0) {
    file_ = File(open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
    if (descriptor() < 0) throw system_error(path_, "cannot write in its folder");
    has_temporary_name_ = true;
  }
  if (replaces) fchmod(descriptor(), old.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (has_temporary_name_) unlink(temporary_.c_str());
}

void OutputFile::require_space(int64_t bytes) const {
  struct statvfs disk{};
  if (fstatvfs(descriptor(), &disk) != 0 || disk.f_blocks == 0) return;
  const auto blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  const double free_bytes = static_cast<double>(blocks) * static_cast<double>(disk.f_frsize);
  if (free_bytes < static_cast<double>(bytes)) {
    throw Error("{}: no space left on the disk: it needs {}, and {} is free", path_.string(),
                format_bytes(static_cast<double>(bytes)), format_bytes(free_bytes));
  }
}

void OutputFile::start_flush() const { sync_file_range(descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE); }

void OutputFile::commit() {
  if (fsync(descriptor()) != 0 && errno != EINVAL) throw system_error(path_, "cannot write it");
  if (!has_temporary_name_) {
    // A link can't replace an existing file, and a rename needs a name to start from.
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      throw system_error(path_, "cannot write it");
    }
    has_temporary_name_ = true;
  }
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) {
    throw system_error(path_, "cannot write it");
  }
  has_temporary_name_ = false;
}

void OutputFile::append(std::string_view content) const {
  while (!content.empty()) {
    const ssize_t written = write(descriptor(), content.data(), content.size());
    if (written < 0) throw system_error(path_, "cannot write it");
    content.remove_prefix(written);
  }
}

void OutputFile::commit(std::string_view content) {
  append(content);
  commit();
}

void refuse_overwriting(const std::vector<std::filesystem::path>& inputs,
                        const std::filesystem::path& output) {
  for (const std::filesystem::path& input : inputs) {
    std::error_code missing;
    if (equivalent(input, output, missing)) {
      throw Error(
          "{}: is the same file as the input {}, which is never overwritten; name another output",
          output.string(), input.string());
    }
  }
}

}  // namespace flatout
