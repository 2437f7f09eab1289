#pragma once

#include <tiffio.h>

#include <span>
#include <string>

#include "image/codec.h"

namespace flatout::image::tiff {

// An open libtiff file that keeps its errors instead of printing them.
class Handle {
 public:
  // `descriptor` must outlive this, and may serve several handles. `mode` is TIFFOpen's: without
  // "m", a file that is read is mapped. Throws Error.
  Handle(int descriptor, std::filesystem::path path, const char* mode);
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  TIFF* get() const { return tiff_; }
  // Throws Error unless `succeeded`, and libtiff has had nothing to complain of.
  void check(bool succeeded) const;
  // Stops the mapped pages that were read so far from counting as this process's memory.
  void drop_mapped_pages() const;

  // A tag of one value, or its default, or else zero. T must be the tag's own type.
  template <class T>
  T tag(uint32_t id) const {
    T value{};
    TIFFGetFieldDefaulted(tiff_, id, &value);
    return value;
  }

 private:
  struct Callbacks;

  int descriptor_;
  std::filesystem::path path_;
  bool is_writing_;
  int64_t position_ = 0;
  std::span<std::byte> mapping_;
  std::string error_;
  TIFF* tiff_ = nullptr;
};

std::unique_ptr<Reader> open(const std::filesystem::path& path, double& extra_bytes);
void write(const OutputFile& file, Format format, const ImageInfo& info, const NextRow& next_row);

}  // namespace flatout::image::tiff
