#include "core/units.h"
#include "image/tiff/handle.h"

namespace flatout::image::tiff {
namespace {

constexpr int64_t kStripBytes = kMegabyte / 4;
constexpr int64_t kFlushBytes = 16 * kMegabyte;
// Classic TIFF has 32-bit offsets. The rest of the 4 GB is for the tags.
constexpr int64_t kMostClassicBytes = 4000 * kMegabyte;

void set_tags(const Handle& file, const ImageInfo& info) {
  const auto set = [&](uint32_t tag, auto... values) {
    file.check(TIFFSetField(file.get(), tag, values...) == 1);
  };
  const bool is_rgb = info.colour_bands() == 3 || info.colour_bands() == 4;
  set(TIFFTAG_IMAGEWIDTH, static_cast<uint32_t>(info.size[kX]));
  set(TIFFTAG_IMAGELENGTH, static_cast<uint32_t>(info.size[kY]));
  set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(info.bands));
  set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * sample_bytes(info.type)));
  if (info.type == SampleType::kInt16) set(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_INT);
  if (info.type == SampleType::kFloat32) set(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
  set(TIFFTAG_PHOTOMETRIC, is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  set(TIFFTAG_ROWSPERSTRIP, static_cast<uint32_t>(ceil_div(kStripBytes, info.row_bytes())));

  std::vector<uint16_t> extras(info.colour_bands() - (is_rgb ? 3 : 1), EXTRASAMPLE_UNSPECIFIED);
  if (info.has_alpha) extras.push_back(EXTRASAMPLE_UNASSALPHA);
  if (!extras.empty()) set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());

  const Metadata& metadata = info.metadata;
  if (metadata.pixels_per_inch) {
    set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
    set(TIFFTAG_YRESOLUTION, (*metadata.pixels_per_inch)[kY]);
    set(TIFFTAG_XRESOLUTION, (*metadata.pixels_per_inch)[kX]);
  }
  if (!metadata.icc_profile.empty()) {
    set(TIFFTAG_ICCPROFILE, static_cast<uint32_t>(metadata.icc_profile.size()),
        metadata.icc_profile.data());
  }
}

}  // namespace

void write(const OutputFile& file, Format /*format*/, const ImageInfo& info,
           const NextRow& next_row) {
  const int64_t bytes = info.row_bytes() * info.size[kY];
  file.require_space(bytes);
  const Handle tiff(file.descriptor(), file.path(), bytes > kMostClassicBytes ? "w8" : "w");
  set_tags(tiff, info);
  const int64_t rows_per_flush = ceil_div(kFlushBytes, info.row_bytes());
  for (int64_t y = 0; y < info.size[kY]; ++y) {
    // libtiff changes a row only to swap its bytes or to predict, and neither is asked of it.
    auto* row = const_cast<std::byte*>(next_row());
    tiff.check(TIFFWriteScanline(tiff.get(), row, y, 0) == 1);
    if ((y + 1) % rows_per_flush == 0) file.start_flush();
  }
  tiff.check(TIFFFlush(tiff.get()) == 1);
}

}  // namespace flatout::image::tiff
