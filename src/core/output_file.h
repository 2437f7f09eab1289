#pragma once

#include <filesystem>
#include <vector>

#include "core/file.h"

namespace flatout {

// A file that appears at its path whole, on commit(), or not at all. Until then it has no name
// where the file system allows that, so that not even SIGKILL leaves anything behind.
class OutputFile {
 public:
  // Throws Error if `path` can't be written.
  explicit OutputFile(std::filesystem::path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return file_.descriptor(); }

  // Throws Error if the disk has fewer than `bytes` free.
  void require_space(int64_t bytes) const;
  // Starts sending what has been written to the disk, so that commit() has little to wait for.
  void start_flush() const;
  void append(std::string_view content) const;
  void commit();
  // With this as all its content.
  void commit(std::string_view content);

 private:
  std::filesystem::path path_;
  std::filesystem::path destination_;  // `path_` with its links followed
  std::filesystem::path temporary_;
  bool has_temporary_name_ = false;
  File file_;
};

// Throws Error if `output` is the same file as one of `inputs`.
void refuse_overwriting(const std::vector<std::filesystem::path>& inputs,
                        const std::filesystem::path& output);

}  // namespace flatout
