#include "evidence/input.h"

#include <zlib.h>

#include "core/error.h"
#include "core/units.h"

namespace flatout::evidence {

Input::Input(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) throw Error("cannot be opened");
  gzbuffer(file_.get(), 1 << 17);
  file_bytes_ = static_cast<int64_t>(std::filesystem::file_size(path));
}

bool Input::is_zipped() const { return gzdirect(file_.get()) == 0; }

std::string Input::start(size_t count) {
  std::string bytes;
  append_to(bytes, count, INT64_MAX);
  gzrewind(file_.get());
  return bytes;
}

bool Input::append_to(std::string& bytes, size_t count, int64_t most_bytes) {
  const size_t had = bytes.size();
  bytes.resize(had + count);
  const int got = gzread(file_.get(), &bytes[had], static_cast<unsigned>(count));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_BUF_ERROR) throw Error("is cut short: its gzip data ends too soon");
  if (got < 0) throw Error("is damaged: its gzip data cannot be unzipped");
  bytes.resize(had + got);

  // The ratio so far foretells the unzipped size well enough to refuse one far past the limit.
  const auto done = static_cast<double>(gztell(file_.get()));
  const double foretold = done * static_cast<double>(file_bytes_) /
                          static_cast<double>(std::max<int64_t>(1, gzoffset(file_.get())));
  const auto most = static_cast<double>(most_bytes);
  if (file_bytes_ > most_bytes || done > most || (done > most / 64 && foretold > 1.5 * most)) {
    throw Error("is over {}{}, the most that is read of its kind", format_bytes(most),
                is_zipped() ? " unzipped" : "");
  }
  return static_cast<size_t>(got) == count;
}

std::string Input::all(int64_t most_bytes) {
  std::string bytes;
  while (append_to(bytes, 1 << 18, most_bytes)) {
  }
  return bytes;
}

}  // namespace flatout::evidence
