#include <unistd.h>

#include <exception>

#include "image/vips/library.h"

namespace flatout::image::vips {
namespace {

// At 90 and above libvips also stops subsampling the colour.
constexpr int kJpegQuality = 95;
// Level 6 with all filters is five times slower, for files a tenth smaller.
constexpr int kPngCompression = 1;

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

Owned<VipsImage> describe(const ImageInfo& info) {
  Owned<VipsImage> image(vips_image_new());
  const bool is_deep = info.type == SampleType::kUint16;
  const auto grey = is_deep ? VIPS_INTERPRETATION_GREY16 : VIPS_INTERPRETATION_B_W;
  const auto colour = is_deep ? VIPS_INTERPRETATION_RGB16 : VIPS_INTERPRETATION_sRGB;
  const Metadata& metadata = info.metadata;
  const auto [down, across] = metadata.pixels_per_inch.value_or(PerAxis<double>{72, 72});
  vips_image_init_fields(image.get(), static_cast<int>(info.size[kX]),
                         static_cast<int>(info.size[kY]), static_cast<int>(info.bands),
                         is_deep ? VIPS_FORMAT_USHORT : VIPS_FORMAT_UCHAR, VIPS_CODING_NONE,
                         info.colour_bands() == 1 ? grey : colour, across / 25.4, down / 25.4);
  auto blobs = metadata.blobs;
  blobs[VIPS_META_ICC_NAME] = metadata.icc_profile;
  for (const auto& [name, data] : blobs) {
    if (!data.empty()) {
      vips_image_set_blob_copy(image.get(), name.c_str(), data.data(), data.size());
    }
  }
  for (const auto& [name, text] : metadata.texts) {
    vips_image_set_string(image.get(), name.c_str(), text.c_str());
  }
  // The reader has turned the pixels upright.
  if (blobs.contains(VIPS_META_EXIF_NAME)) {
    vips_image_set_int(image.get(), VIPS_META_ORIENTATION, 1);
  }
  return image;
}

int encode(VipsImage* image, VipsTarget* target, Format format) {
  VipsImage* ordered = nullptr;
  if (vips_sequential(image, &ordered, "tile_height", 16, nullptr) != 0) return -1;
  const Owned<VipsImage> owner(ordered);
  // Optimised or progressive JPEG coding would hold the whole image.
  return format == Format::kJpeg
             ? vips_jpegsave_target(ordered, target, "Q", kJpegQuality, nullptr)
             : vips_pngsave_target(ordered, target, "compression", kPngCompression, "filter",
                                   VIPS_FOREIGN_PNG_FILTER_SUB, nullptr);
}

}  // namespace

void write(const OutputFile& file, Format format, const ImageInfo& info, const NextRow& next_row) {
  Save save{file, info, next_row, 0, {}, {}};
  const Owned<VipsTargetCustom> target(vips_target_custom_new());
  g_signal_connect(target.get(), "write", G_CALLBACK(write_bytes), &save);
  const Owned<VipsImage> image = describe(info);
  const bool failed =
      vips_image_pipelinev(image.get(), VIPS_DEMAND_STYLE_THINSTRIP, nullptr) != 0 ||
      vips_image_generate(image.get(), nullptr, give_rows, nullptr, &save, nullptr) != 0 ||
      encode(image.get(), VIPS_TARGET(target.get()), format) != 0;
  for (const std::exception_ptr& failure : {save.row_failure, save.disk_failure}) {
    if (failure) std::rethrow_exception(failure);
  }
  if (failed) throw Error("{}: cannot write it: {}", file.path().string(), take_error());
}

}  // namespace flatout::image::vips
