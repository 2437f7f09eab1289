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
  // "m", a file that is read is mapped. It starts at the image at `offset`, or else at the first.
  // Throws Error.
  Handle(int descriptor, std::filesystem::path path, const char* mode, uint64_t offset = 0);
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  TIFF* get() const { return tiff_; }
  // Throws Error unless `succeeded`, and libtiff has had nothing to complain of.
  void check(bool succeeded) const;
  // Stops the mapped pages that were read so far from counting as this process's memory.
  void drop_mapped_pages() const;

  // Adds bytes at the end of a file that is being written. `bytes_for` is told where they will be,
  // which is returned.
  uint64_t append(const std::function<std::string(uint64_t)>& bytes_for) const;
  template <class... Values>
  void set(uint32_t id, Values... values) const {
    check(TIFFSetField(tiff_, id, values...) == 1);
  }
  std::string_view text(uint32_t id) const {
    const char* found = tag<const char*>(id);
    return found == nullptr ? "" : found;
  }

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

std::unique_ptr<Reader> open(const std::filesystem::path& path, const Selection& selection,
                             Handover& handover);
double encoding_bytes(const ImageInfo& info, const Encoding& encoding);
std::unique_ptr<Writer> make_writer(const OutputFile& file, const Encoding& encoding);

}  // namespace flatout::image::tiff
