#include <unistd.h>

#include <exception>

#include "core/units.h"
#include "image/vips/library.h"

namespace flatout::image::vips {
namespace {

// libvips calls back from C, so failures wait here until it has returned.
struct Save {
  const OutputFile& file;
  const ImageInfo& info;
  const NextRow& next_row;
  int rows_given = 0;
  std::exception_ptr row_failure;
  std::exception_ptr disk_failure;
};

int give_rows(VipsRegion* region, void* /*sequence*/, void* context, void* /*unused*/,
              gboolean* /*stop*/) {
  Save& save = *static_cast<Save*>(context);
  const VipsRect& wanted = region->valid;
  if (save.row_failure) return -1;
  try {
    if (wanted.top != save.rows_given || wanted.width != save.info.size[kX]) {
      throw Error("{}: libvips asked for rows out of order", save.file.path().string());
    }
    for (; save.rows_given < VIPS_RECT_BOTTOM(&wanted); ++save.rows_given) {
      std::copy_n(save.next_row(), save.info.row_bytes(),
                  reinterpret_cast<std::byte*>(VIPS_REGION_ADDR(region, 0, save.rows_given)));
    }
    return 0;
  } catch (...) {
    save.row_failure = std::current_exception();
    return -1;
  }
}

// Some versions of libvips drop the error of their last write.
gint64 write_bytes(VipsTargetCustom* /*target*/, const void* data, gint64 length, Save* save) {
  const ssize_t written = ::write(save->file.descriptor(), data, length);
  if (written < 0) {
    save->disk_failure =
        std::make_exception_ptr(system_error(save->file.path(), "cannot write it"));
  }
  return written;
}

// libvips saves only the EXIF tags that it also finds as fields of their own, and makes those only
// when it loads a file. So it is given one: a JPEG of one pixel.
void set_exif(VipsImage* image, const std::string& exif) {
  VipsImage* made = nullptr;
  void* bytes = nullptr;
  size_t size = 0;
  if (exif.empty() || exif.size() > UINT16_MAX - 2 || vips_black(&made, 1, 1, nullptr) != 0) return;
  if (vips_jpegsave_buffer(Owned<VipsImage>(made).get(), &bytes, &size, "strip", TRUE, nullptr) !=
      0)
    return;
  std::string jpeg(static_cast<const char*>(bytes), size);
  g_free(bytes);
  const size_t length = exif.size() + 2;
  jpeg.insert(
      2, std::string{'\xff', '\xe1', static_cast<char>(length >> 8), static_cast<char>(length)} +
             exif);
  if (vips_jpegload_buffer(jpeg.data(), jpeg.size(), &made, nullptr) != 0) return;
  const Owned<VipsImage> carrier(made);
  const std::unique_ptr<char*, decltype(&g_strfreev)> fields(vips_image_get_fields(made),
                                                             g_strfreev);
  for (char* const* field = fields.get(); *field != nullptr; ++field) {
    const std::string_view name = *field;
    const char* text = nullptr;
    if (name.starts_with("exif-ifd") && !name.ends_with("-Orientation") &&
        vips_image_get_string(made, *field, &text) == 0) {
      vips_image_set_string(image, *field, text);
    }
  }
  vips_image_set_blob_copy(image, VIPS_META_EXIF_NAME, exif.data(), exif.size());
  // The reader has turned the pixels upright.
  vips_image_set_int(image, VIPS_META_ORIENTATION, 1);
}

Owned<VipsImage> describe(const ImageInfo& info) {
  Owned<VipsImage> image(vips_image_new());
  const Metadata& metadata = info.metadata;
  const auto [down, across] = metadata.pixels_per_inch.value_or(PerAxis<double>{72, 72});
  vips_image_init_fields(
      image.get(), static_cast<int>(info.size[kX]), static_cast<int>(info.size[kY]),
      static_cast<int>(info.bands), VIPS_FORMAT_UCHAR, VIPS_CODING_NONE,
      info.colour_bands() == 1 ? VIPS_INTERPRETATION_B_W : VIPS_INTERPRETATION_sRGB, across / 25.4,
      down / 25.4);
  for (const auto& [name, data] : {std::pair(VIPS_META_ICC_NAME, &metadata.icc_profile),
                                   std::pair(VIPS_META_XMP_NAME, &metadata.xmp)}) {
    if (!data->empty()) vips_image_set_blob_copy(image.get(), name, data->data(), data->size());
  }
  set_exif(image.get(), metadata.exif);
  return image;
}

int encode(VipsImage* image, VipsTarget* target, const Encoding& encoding) {
  VipsImage* ordered = nullptr;
  if (vips_sequential(image, &ordered, "tile_height", 16, nullptr) != 0) return -1;
  const Owned<VipsImage> owner(ordered);
  const int quality = encoding.quality.value_or(Encoding::kUsualQuality);
  switch (encoding.format) {
    case Format::kJpeg:
      // Optimised or progressive coding would hold the whole image.
      return vips_jpegsave_target(ordered, target, "Q", quality, nullptr);
    case Format::kWebp:
      // Without losses, Q is the effort.
      return vips_webpsave_target(ordered, target, "Q", encoding.quality.value_or(25), "lossless",
                                  encoding.quality ? FALSE : TRUE, "effort", 1, nullptr);
    default:
      const bool is_avif = encoding.format == Format::kAvif;
      return vips_heifsave_target(
          ordered, target, "Q", quality, "bitdepth", 8, "effort", 1, "compression",
          is_avif ? VIPS_FOREIGN_HEIF_COMPRESSION_AV1 : VIPS_FOREIGN_HEIF_COMPRESSION_HEVC,
          nullptr);
  }
}

class VipsWriter : public Writer {
 public:
  VipsWriter(const OutputFile& file, Encoding encoding)
      : file_(file), encoding_(std::move(encoding)) {}

  void write(const ImageInfo& info, const NextRow& next_row) override {
    Save save{file_, info, next_row, 0, {}, {}};
    const Owned<VipsTargetCustom> target(vips_target_custom_new());
    g_signal_connect(target.get(), "write", G_CALLBACK(write_bytes), &save);
    const Owned<VipsImage> image = describe(info);
    const bool failed =
        vips_image_pipelinev(image.get(), VIPS_DEMAND_STYLE_THINSTRIP, nullptr) != 0 ||
        vips_image_generate(image.get(), nullptr, give_rows, nullptr, &save, nullptr) != 0 ||
        encode(image.get(), VIPS_TARGET(target.get()), encoding_) != 0;
    for (const std::exception_ptr& failure : {save.row_failure, save.disk_failure}) {
      if (failure) std::rethrow_exception(failure);
    }
    if (failed) throw Error("{}: cannot write it: {}", file_.path().string(), take_error());
  }

 private:
  const OutputFile& file_;
  Encoding encoding_;
};

}  // namespace

// A save holds two buffers of rows, and the cache that keeps its requests in order. The encoders of
// the newer formats hold the whole image several times over.
double encoding_bytes(const ImageInfo& info, const Encoding& encoding) {
  constexpr int64_t kRowsHeld = 1024;
  const double pixel_bytes = encoding.format == Format::kWebp ? 40 : 120;
  const double whole = encoding.format > Format::kJpeg
                           ? pixel_bytes * Shape{1, info.size}.pixels() + 32 * kMegabyte
                           : 0;
  return whole + static_cast<double>(std::min(kRowsHeld, 3 * info.size[kY]) * info.row_bytes() +
                                     4 * kMegabyte);
}

std::unique_ptr<Writer> make_writer(const OutputFile& file, const Encoding& encoding) {
  return std::make_unique<VipsWriter>(file, encoding);
}

}  // namespace flatout::image::vips
