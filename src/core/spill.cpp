#include "core/spill.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/environment.h"
#include "core/units.h"

namespace flatout {

Spill::Spill(int64_t bytes, const std::optional<std::filesystem::path>& folder) {
  if (!folder) {
    memory_ = Pages(ceil_div(bytes, sizeof(float)));
    return;
  }
  folder_ = *folder;
  std::string name = folder_ / ".flatout-spill-XXXXXX";
  file_ = File(mkostemp(name.data(), O_CLOEXEC));
  if (file_.descriptor() < 0)
    throw system_error(folder_, "cannot make a temporary file there (TMPDIR names another folder)");
  unlink(name.c_str());
  std::error_code unknown;
  const auto free_bytes = static_cast<double>(std::filesystem::space(folder_, unknown).available);
  if (free_bytes < static_cast<double>(bytes)) {
    throw Error("{}: temporary data needs {} there, and {} is free (TMPDIR names another folder)",
                folder_.string(), format_bytes(static_cast<double>(bytes)),
                format_bytes(free_bytes));
  }
  // Only a claim on the space. Where there is none to be had, writing will tell.
  fallocate(file_.descriptor(), 0, 0, bytes);
}

template <class Byte, class Transfer>
void Spill::transfer(int64_t offset, std::span<Byte> bytes, Transfer call) const {
  while (!bytes.empty() && failure_ == 0) {
    const ssize_t done = call(file_.descriptor(), bytes.data(), bytes.size(), offset);
    if (done <= 0) failure_ = done < 0 ? errno : EIO;
    offset += done;
    bytes = bytes.subspan(std::max<ssize_t>(done, 0));
  }
}

void Spill::write(int64_t offset, std::span<const std::byte> from) {
  if (file_.descriptor() >= 0) return transfer(offset, from, pwrite);
  std::ranges::copy(from, reinterpret_cast<std::byte*>(memory_.data()) + offset);
}

void Spill::read(int64_t offset, std::span<std::byte> to) const {
  if (file_.descriptor() >= 0) return transfer(offset, to, pread);
  std::copy_n(reinterpret_cast<const std::byte*>(memory_.data()) + offset, to.size(), to.data());
}

void Spill::check() const {
  errno = failure_;
  if (errno != 0)
    throw system_error(folder_, "cannot keep temporary data there (TMPDIR names another folder)");
}

std::filesystem::path spill_folder(const std::filesystem::path& usual) {
  return environment("TMPDIR").value_or(usual.string());
}

}  // namespace flatout
