#include "image/tiff/handle.h"

#include <array>
#include <cerrno>
#include <cstdio>

#include "core/units.h"

namespace flatout::image::tiff {

Handle::Handle(File file, std::filesystem::path path, const char* mode)
    : path_(std::move(path)), is_writing_(mode[0] == 'w') {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  errno = 0;
  tiff_ = TIFFFdOpenExt(file.descriptor(), "", mode, options.get());
  // An unreadable tag is reported as an error even where libtiff goes on without it.
  if (tiff_ != nullptr) forget_errors();
  check(tiff_ != nullptr);
  file.release();
}

Handle::~Handle() { TIFFClose(tiff_); }

void Handle::check(bool succeeded) const {
  if (succeeded && error_.empty()) return;
  if (is_writing_) throw Error("{}: cannot write it: {}", path_.string(), error_);
  throw Error("{}: is a truncated or damaged TIFF file ({})", path_.string(), error_);
}

int Handle::keep_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                       va_list arguments) {
  auto& handle = *static_cast<Handle*>(self);
  if (!handle.error_.empty()) return 1;
  if (handle.is_writing_ && errno != 0) {
    handle.error_ = std::generic_category().message(errno);
    return 1;
  }
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  handle.error_ = text.data();
  return 1;
}

}  // namespace flatout::image::tiff

const flatout::image::Codec* flatout_codec() {
  using namespace flatout::image;
  static const Codec codec{
      tiff::open,
      [](const ImageInfo& info) {
        return static_cast<double>(3 * info.row_bytes() + 2 * flatout::kMegabyte);
      },
      tiff::write};
  return &codec;
}
