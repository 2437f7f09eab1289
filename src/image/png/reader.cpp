// Reads PNG with libpng. libvips takes three times as long over a small one, and 50 ms to start.

#include "image/png/reader.h"

#include <png.h>
#include <unistd.h>

#include <span>

#include "core/units.h"

namespace flatout::image::png {
namespace {

namespace fs = std::filesystem;

class PngReader : public Reader {
 public:
  PngReader(fs::path path, const Selection& selection)
      : path_(std::move(path)), file_(File::open_input(path_)) {
    require_level(selection, 1, path_);
    png_set_error_fn(png(), this, fail, [](png_structp, const char*) {});
    png_set_read_fn(png(), this, fetch);
    png_set_user_limits(png(), kMaxSide, kMaxSide);
    png_set_option(png(), PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_read_info(png(), header());
    if (!is_plain()) return;
    // Palettes, depths under 8 bits, and a colour that stands for transparency.
    png_set_expand(png());
    png_set_swap(png());
    png_read_update_info(png(), header());
    describe();
    row_.resize(info_.row_bytes());
    working_bytes_ = static_cast<double>(3 * info_.row_bytes() + kMegabyte);
    select_region(selection, path_);
  }

  bool is_plain() const {
    return png_get_interlace_type(png(), header()) == PNG_INTERLACE_NONE &&
           png_get_valid(png(), header(), PNG_INFO_eXIf) == 0;
  }

  void read(Range rows, std::byte* to) override {
    for (int64_t y = rows.begin == 0 ? -origin_[kY] : rows.begin; y < rows.end; ++y) {
      png_read_row(png(), reinterpret_cast<png_bytep>(row_.data()), nullptr);
      if (y >= 0) to = std::copy_n(&row_[origin_[kX] * info_.pixel_bytes()], info_.row_bytes(), to);
    }
  }

 private:
  struct Decoder {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop header = png_create_info_struct(png);

    Decoder() {
      if (header == nullptr) throw std::bad_alloc();
    }
    Decoder(const Decoder&) = delete;
    ~Decoder() { png_destroy_read_struct(&png, &header, nullptr); }
  };

  png_structp png() const { return decoder_.png; }
  png_infop header() const { return decoder_.header; }

  // libpng is written to be jumped out of, and holds nothing that destroying it doesn't free.
  [[noreturn]] static void fail(png_structp png, const char* cause) {
    throw damaged(static_cast<PngReader*>(png_get_error_ptr(png))->path_, "PNG", cause);
  }

  static void fetch(png_structp png, png_bytep to, size_t count) {
    const File& file = static_cast<PngReader*>(png_get_io_ptr(png))->file_;
    for (std::span rest(to, count); !rest.empty();) {
      const ssize_t got = ::read(file.descriptor(), rest.data(), rest.size());
      if (got <= 0) fail(png, got == 0 ? "it ends early" : "it cannot be read");
      rest = rest.subspan(got);
    }
  }

  void describe() {
    info_.size = {png_get_image_height(png(), header()), png_get_image_width(png(), header())};
    info_.bands = png_get_channels(png(), header());
    info_.has_alpha = info_.bands % 2 == 0;
    info_.type =
        png_get_bit_depth(png(), header()) == 16 ? SampleType::kUint16 : SampleType::kUint8;

    Metadata& metadata = info_.metadata;
    png_uint_32 across = 0;
    png_uint_32 down = 0;
    int unit = PNG_RESOLUTION_UNKNOWN;
    png_get_pHYs(png(), header(), &across, &down, &unit);
    if (unit == PNG_RESOLUTION_METER && across > 0 && down > 0)
      metadata.pixels_per_inch = {down * kMetresPerInch, across * kMetresPerInch};

    png_charp name = nullptr;
    png_bytep profile = nullptr;
    png_uint_32 bytes = 0;
    int compression = 0;
    if (png_get_iCCP(png(), header(), &name, &compression, &profile, &bytes) != 0)
      metadata.icc_profile.assign(profile, profile + bytes);

    png_textp texts = nullptr;
    const int count = png_get_text(png(), header(), &texts, nullptr);
    for (const png_text& text : std::span(texts, count)) {
      if (text.key == kXmpKey) metadata.xmp = text.text;
    }
  }

  fs::path path_;
  File file_;
  Decoder decoder_;
  std::vector<std::byte> row_;  // Of the whole image.
};

}  // namespace

std::unique_ptr<Reader> open(const fs::path& path, const Selection& selection,
                             Handover& /*handover*/) {
  auto reader = std::make_unique<PngReader>(path, selection);
  return reader->is_plain() ? std::move(reader) : nullptr;
}

}  // namespace flatout::image::png
