#pragma once

#include <tiffio.h>

#include <string>

#include "image/codec.h"

namespace flatout::image::tiff {

// An open libtiff file that keeps its errors instead of printing them.
class Handle {
 public:
  // Takes the file over. `mode` is TIFFOpen's. Throws Error.
  Handle(File file, std::filesystem::path path, const char* mode);
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  TIFF* get() const { return tiff_; }
  // Throws Error unless `succeeded`, and libtiff has had nothing to complain of.
  void check(bool succeeded) const;
  void forget_errors() { error_.clear(); }

  // A tag of one value, or its default, or else zero. T must be the tag's own type.
  template <class T>
  T tag(uint32_t id) const {
    T value{};
    TIFFGetFieldDefaulted(tiff_, id, &value);
    return value;
  }

 private:
  static int keep_error(TIFF* tiff, void* self, const char* module, const char* format,
                        va_list arguments);

  std::filesystem::path path_;
  bool is_writing_;
  std::string error_;
  TIFF* tiff_ = nullptr;
};

std::unique_ptr<Reader> open(const std::filesystem::path& path);
void write(const OutputFile& file, Format format, const ImageInfo& info, const NextRow& next_row);

}  // namespace flatout::image::tiff
