#pragma once

#include <filesystem>
#include <memory>
#include <string>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace flatout::evidence {

// A file's bytes, unzipped if it is gzip. Errors don't name the file.
class Input {
 public:
  explicit Input(const std::filesystem::path& path);

  // The first `count` bytes, which are then read again. Call it before the next two.
  std::string start(size_t count);
  // Adds up to `count` bytes to `bytes`; false once the file has ended. Throws Error as soon as
  // the whole is seen to pass `most_bytes`.
  bool append_to(std::string& bytes, size_t count, int64_t most_bytes);
  std::string all(int64_t most_bytes);
  bool is_zipped() const;

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  int64_t file_bytes_ = 0;
};

}  // namespace flatout::evidence
