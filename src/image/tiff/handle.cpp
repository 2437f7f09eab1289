#include "image/tiff/handle.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

namespace flatout::image::tiff {

struct Handle::Callbacks {
  static Handle& self(void* handle) { return *static_cast<Handle*>(handle); }

  template <auto kTransfer>
  static tmsize_t transfer(void* handle, void* data, tmsize_t size) {
    Handle& file = self(handle);
    tmsize_t done = 0;
    while (done < size) {
      const ssize_t more =
          kTransfer(file.descriptor_, static_cast<char*>(data) + done, size - done, file.position_);
      if (more < 0 && file.error_.empty()) file.error_ = std::generic_category().message(errno);
      if (more <= 0) break;
      done += more;
      file.position_ += more;
    }
    return done;
  }

  static toff_t size(void* handle) {
    struct stat status{};
    return fstat(self(handle).descriptor_, &status) == 0 ? status.st_size : 0;
  }

  static toff_t seek(void* handle, toff_t offset, int whence) {
    if (whence == SEEK_CUR) offset += self(handle).position_;
    if (whence == SEEK_END) offset += size(handle);
    if (offset > INT64_MAX / 2) return -1;
    self(handle).position_ = static_cast<int64_t>(offset);
    return offset;
  }

  static int map(void* handle, void** start, toff_t* length) {
    *length = size(handle);
    if (*length == 0) return 0;
    *start = mmap(nullptr, *length, PROT_READ, MAP_SHARED, self(handle).descriptor_, 0);
    if (*start == MAP_FAILED) return 0;
    self(handle).mapping_ = {static_cast<std::byte*>(*start), *length};
    return 1;
  }

  template <bool kIsWarning>
  static int keep(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                  va_list arguments) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    if (self(handle).error_.empty() && (!kIsWarning || reports_damage(text.data()))) {
      self(handle).error_ = text.data();
    }
    return 1;
  }
};

Handle::Handle(int descriptor, std::filesystem::path path, const char* mode, uint64_t offset)
    : descriptor_(descriptor), path_(std::move(path)), is_writing_(mode[0] == 'w') {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), Callbacks::keep<false>, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), Callbacks::keep<true>, this);
  tiff_ = TIFFClientOpenExt(
      "TIFF", mode, this, Callbacks::transfer<pread>, Callbacks::transfer<pwrite>, Callbacks::seek,
      [](void*) { return 0; }, Callbacks::size, Callbacks::map,
      [](void*, void* start, toff_t length) { munmap(start, length); }, options.get());
  if (tiff_ == nullptr) check(false);
  if (offset != 0 && offset != TIFFCurrentDirOffset(tiff_) &&
      TIFFSetSubDirectory(tiff_, offset) == 0) {
    TIFFClose(tiff_);
    check(false);
  }
  // An unreadable tag is reported as an error even where libtiff goes on without it.
  error_.clear();
}

Handle::~Handle() { TIFFClose(tiff_); }

void Handle::check(bool succeeded) const {
  if (succeeded && error_.empty()) return;
  if (is_writing_) throw Error("{}: cannot write it: {}", path_.string(), error_);
  throw Error("{}: is a truncated or damaged TIFF file ({})", path_.string(), error_);
}

void Handle::drop_mapped_pages() const {
  if (!mapping_.empty()) madvise(mapping_.data(), mapping_.size(), MADV_DONTNEED);
}

uint64_t Handle::append(const std::function<std::string(uint64_t)>& bytes_for) const {
  void* self = TIFFClientdata(tiff_);
  const uint64_t offset = Callbacks::seek(self, Callbacks::size(self) % 2, SEEK_END);
  std::string bytes = bytes_for(offset);
  check(Callbacks::transfer<pwrite>(self, bytes.data(), std::ssize(bytes)) == std::ssize(bytes));
  return offset;
}

}  // namespace flatout::image::tiff

const flatout::image::Codec* flatout_codec() {
  namespace tiff = flatout::image::tiff;
  static constexpr flatout::image::Codec kCodec{tiff::open, tiff::encoding_bytes,
                                                tiff::make_writer};
  return &kCodec;
}
