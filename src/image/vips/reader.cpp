#include <unistd.h>

#include <cmath>

#include "core/units.h"
#include "image/turner.h"
#include "image/vips/library.h"

namespace flatout::image::vips {
namespace {

namespace fs = std::filesystem;

// The cache that keeps a sequential load's requests in order.
constexpr int64_t kRowsHeld = 1024;

gint64 read_bytes(VipsSourceCustom* /*source*/, void* to, gint64 length, const File* file) {
  return ::read(file->descriptor(), to, length);
}
gint64 seek(VipsSourceCustom* /*source*/, gint64 offset, int whence, const File* file) {
  return lseek(file->descriptor(), offset, whence);
}

// Given the descriptor itself, newer libvips maps a JPEG, and all of it ends up resident.
Owned<VipsSource> unmappable_source(File& file) {
  VipsSourceCustom* source = vips_source_custom_new();
  g_signal_connect(source, "read", G_CALLBACK(read_bytes), &file);
  g_signal_connect(source, "seek", G_CALLBACK(seek), &file);
  return Owned<VipsSource>(VIPS_SOURCE(source));
}

// XMP repeats the orientation, as an attribute or an element, and some viewers would turn it again.
void set_upright(std::string& xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  const size_t name = xmp.find(kName);
  if (name == std::string::npos) return;
  const size_t value = xmp.find_first_not_of("=\"'> \t\r\n", name + kName.size());
  if (value != std::string::npos && xmp[value] > '1' && xmp[value] <= '8') xmp[value] = '1';
}

class VipsReader : public Reader {
 public:
  VipsReader(fs::path path, const Selection& selection, const Handover& handover)
      : path_(std::move(path)), file_(File::open_input(path_)) {
    handover.is_slide ? load_slide(selection) : load(selection, handover);
    working_bytes_ += handover.extra_bytes + decoding_bytes();
    convert_to_rgb();
    describe();
    if (handover.is_slide) take_pixel_size(selection.level);
    if (handover.metadata) take_from_tiff(*handover.metadata);
    select_region(selection, path_);
  }

  void read(Range rows, std::byte* to) override {
    if (rows.begin == 0 && is_turned()) turn();
    turner_ ? turner_->read(
                  {rows.shifted(origin_[kY]), Range{0, info_.size[kX]}.shifted(origin_[kX])}, to)
            : copy_rows(rows, to);
    // The JPEG loader reports its warnings only when it is closed.
    if (rows.end == info_.size[kY]) image_.reset();
    if (const std::string warning = take_damage_warning(); !warning.empty()) throw damaged(warning);
  }

 private:
  // The loader is chosen here, because libvips would hand a damaged file on to ImageMagick.
  void load(const Selection& selection, const Handover& handover) {
    const std::optional<Format> format = format_of_content(file_.read_at(0, 12));
    if (!format)
      throw Error("{}: is not a TIFF, PNG, JPEG, WebP, HEIC or AVIF image, nor a slide",
                  path_.string());
    format_ = name_of(*format);
    const Owned<VipsSource> source = unmappable_source(file_);
    const auto load_with = [&](auto loader, auto... options) {
      apply([&](VipsImage** out) {
        return loader(source.get(), out, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on",
                      VIPS_FAIL_ON_ERROR, options..., nullptr);
      });
    };
    if (format == Format::kTiff)
      return load_with(vips_tiffload_source, "page", handover.directory, "subifd",
                       handover.subdirectory);
    require_level(selection, 1, path_);
    if (format == Format::kPng) return load_with(vips_pngload_source);
    if (format == Format::kJpeg) return load_with(vips_jpegload_source);
    whole_copies_ = 4;
    if (format != Format::kWebp) return load_with(vips_heifload_source);
    load_with(vips_webpload_source);
    if (const int frames = vips_image_get_n_pages(image_.get()); frames > 1)
      throw Error("{}: is an animation of {} frames", path_.string(), frames);
  }

  void load_slide(const Selection& selection) {
    format_ = "slide";
    const auto load_level = [&](int64_t level) {
      apply([&](VipsImage** out) {
        return vips_openslideload(path_.c_str(), out, "level", static_cast<int>(level), "rgb", TRUE,
                                  "fail_on", VIPS_FAIL_ON_ERROR, nullptr);
      });
    };
    load_level(0);
    require_level(selection, std::llround(number("openslide.level-count")), path_);
    if (selection.level > 0) load_level(selection.level);
    // OpenSlide's own cache of tiles.
    working_bytes_ = 64 * kMegabyte;
  }

  void take_pixel_size(int64_t level) {
    const double shrink =
        std::max(1.0, number(fmt::format("openslide.level[{}].downsample", level)));
    const PerAxis<double> microns{shrink * number("openslide.mpp-y"),
                                  shrink * number("openslide.mpp-x")};
    info_.metadata.pixels_per_inch.reset();
    if (microns[kY] > 0 && microns[kX] > 0)
      info_.metadata.pixels_per_inch = {kMicronsPerInch / microns[kY],
                                        kMicronsPerInch / microns[kX]};
  }

  // Turning the pixels or converting their colours outdates some of it.
  void take_from_tiff(Metadata metadata) {
    metadata.icc_profile = info_.metadata.icc_profile;
    if (is_turned()) {
      metadata.pixels_per_inch = info_.metadata.pixels_per_inch;
      metadata.georeference.reset();
      set_upright(metadata.xmp);
    }
    info_.metadata = std::move(metadata);
  }

  double number(const std::string& field) const {
    const char* text = nullptr;
    return has(field.c_str()) && vips_image_get_string(image_.get(), field.c_str(), &text) == 0
               ? g_ascii_strtod(text, nullptr)
               : 0;
  }

  void copy_rows(Range rows, std::byte* to) const {
    const Owned<VipsRegion> region(vips_region_new(image_.get()));
    // A file that is decoded in order is taken down to the region a few rows at a time.
    const bool must_skip = rows.begin == 0 && format_ != "slide";
    for (const Range skipped : cut({0, must_skip ? origin_[kY] : 0}, 16)) prepare(*region, skipped);
    rows = rows.shifted(origin_[kY]);
    prepare(*region, rows);
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      to = std::copy_n(
          reinterpret_cast<const std::byte*>(VIPS_REGION_ADDR(region.get(), origin_[kX], y)),
          info_.row_bytes(), to);
    }
  }

  void turn() {
    const Owned<VipsRegion> region(vips_region_new(image_.get()));
    turner_.emplace(Size{image_->Ysize, image_->Xsize}, info_.pixel_bytes(),
                    vips_image_get_orientation(image_.get()));
    for (const Range rows : cut({0, image_->Ysize}, Turner::kStripRows)) {
      const VipsRect wanted{0, static_cast<int>(rows.begin), image_->Xsize,
                            static_cast<int>(rows.size())};
      check(vips_region_prepare(region.get(), &wanted));
      turner_->put(
          rows, reinterpret_cast<const std::byte*>(VIPS_REGION_ADDR(region.get(), 0, rows.begin)),
          static_cast<int64_t>(VIPS_REGION_LSKIP(region.get())));
    }
  }

  void prepare(VipsRegion& region, Range rows) const {
    const VipsRect wanted{static_cast<int>(origin_[kX]), static_cast<int>(rows.begin),
                          static_cast<int>(info_.size[kX]), static_cast<int>(rows.size())};
    check(vips_region_prepare(&region, &wanted));
  }

  Error damaged(std::string_view detail) const { return image::damaged(path_, format_, detail); }

  void check(int status) const {
    if (status != 0) throw damaged(take_error());
  }

  template <class Operation>
  void apply(const Operation& operation) {
    VipsImage* out = nullptr;
    check(operation(&out));
    image_.reset(out);
  }

  bool has(const char* field) const { return vips_image_get_typeof(image_.get(), field) != 0; }
  bool is_set(const char* field) const {
    int value = 0;
    return has(field) && vips_image_get_int(image_.get(), field, &value) == 0 && value != 0;
  }
  std::string blob(const char* field) const {
    const void* data = nullptr;
    size_t size = 0;
    if (!has(field) || vips_image_get_blob(image_.get(), field, &data, &size) != 0) return {};
    return {static_cast<const char*>(data), size};
  }

  // These are held whole: a progressive JPEG as 16-bit coefficients, the others as pixels.
  double decoding_bytes() const {
    const int64_t copies =
        (is_set("interlaced") || is_set("jpeg-multiscan") ? 2 : 0) + whole_copies_;
    const int64_t height = image_->Ysize;
    return (is_turned() ? Turner::kMostHeldBytes : 0.0) +
           static_cast<double>(VIPS_IMAGE_SIZEOF_LINE(image_.get())) *
               static_cast<double>(copies * height + std::min(kRowsHeld, 2 * height));
  }
  bool is_turned() const { return vips_image_get_orientation(image_.get()) > 1; }

  void convert_to_rgb() {
    const VipsInterpretation meaning = image_->Type;
    const bool is_cmyk = meaning == VIPS_INTERPRETATION_CMYK;
    if (!is_cmyk && meaning != VIPS_INTERPRETATION_LABS && image_->Coding == VIPS_CODING_NONE) {
      return;
    }
    const auto rgb =
        image_->BandFmt == VIPS_FORMAT_UCHAR ? VIPS_INTERPRETATION_sRGB : VIPS_INTERPRETATION_RGB16;
    apply([&](VipsImage** out) { return vips_colourspace(image_.get(), out, rgb, nullptr); });
    notes_.push_back(fmt::format("converted the input from {} to RGB", is_cmyk ? "CMYK" : "Lab"));
    is_converted_ = true;
    // Each of its steps holds the strip in hand as floats.
    working_bytes_ += 2048.0 * image_->Xsize + 16 * kMegabyte;
  }

  SampleType sample_type() const {
    switch (image_->BandFmt) {
      case VIPS_FORMAT_UCHAR:
        return SampleType::kUint8;
      case VIPS_FORMAT_USHORT:
        return SampleType::kUint16;
      case VIPS_FORMAT_SHORT:
        return SampleType::kInt16;
      case VIPS_FORMAT_FLOAT:
        return SampleType::kFloat32;
      default:
        throw Error("{}: has samples of type '{}'; flatout reads 8 and 16 bits and float",
                    path_.string(), vips_enum_nick(VIPS_TYPE_BAND_FORMAT, image_->BandFmt));
    }
  }

  void describe() {
    VipsImage* image = image_.get();
    info_.size = {image->Ysize, image->Xsize};
    info_.bands = image->Bands;
    info_.has_alpha = image->Bands == 2 || image->Bands == 4;
    info_.type = sample_type();

    Metadata& metadata = info_.metadata;
    // Exactly one pixel a millimetre is what libvips says when it doesn't know.
    PerAxis<double> resolution{image->Yres * 25.4, image->Xres * 25.4};
    if (vips_image_get_orientation_swap(image) != 0) {
      std::swap(info_.size[kY], info_.size[kX]);
      std::swap(resolution[kY], resolution[kX]);
    }
    if (image->Xres != 1 && image->Xres > 0 && image->Yres > 0) {
      metadata.pixels_per_inch = resolution;
    }
    if (!is_converted_) metadata.icc_profile = blob(VIPS_META_ICC_NAME);
    metadata.xmp = blob(VIPS_META_XMP_NAME);
    if (is_turned()) set_upright(metadata.xmp);
    metadata.exif = blob(VIPS_META_EXIF_NAME);
    if (!metadata.exif.empty() && !metadata.exif.starts_with("Exif"))
      metadata.exif.insert(0, "Exif\0\0", 6);
  }

  fs::path path_;
  File file_;
  std::string_view format_;
  Owned<VipsImage> image_;
  std::optional<Turner> turner_;
  int64_t whole_copies_ = 0;  // That the format's decoder holds.
  bool is_converted_ = false;
};

}  // namespace

std::unique_ptr<Reader> open(const fs::path& path, const Selection& selection, Handover& handover) {
  return std::make_unique<VipsReader>(path, selection, handover);
}

}  // namespace flatout::image::vips
