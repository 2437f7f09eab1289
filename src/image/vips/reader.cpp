#include <unistd.h>

#include "core/units.h"
#include "image/vips/library.h"

namespace flatout::image::vips {
namespace {

namespace fs = std::filesystem;

// Chosen here, because libvips would hand a damaged file on to ImageMagick.
struct Loader {
  std::string_view magic;
  const char* name;
  int (*load)(VipsSource*, VipsImage**, ...);
};
constexpr std::array<Loader, 5> kLoaders{{
    {"\x89PNG", "PNG", vips_pngload_source},
    {"\xff\xd8", "JPEG", vips_jpegload_source},
    {"II", "TIFF", vips_tiffload_source},
    {"MM", "TIFF", vips_tiffload_source},
    {"RIFF", "WebP", vips_webpload_source},
}};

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

class VipsReader : public Reader {
 public:
  VipsReader(fs::path path, File file, const Loader& loader, double extra_bytes)
      : path_(std::move(path)), file_(std::move(file)), format_(loader.name) {
    const Owned<VipsSource> source = unmappable_source(file_);
    apply([&](VipsImage** out) {
      return loader.load(source.get(), out, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on",
                         VIPS_FAIL_ON_ERROR, nullptr);
    });
    // The TIFF module has counted pages already, and knows a pyramid from them.
    const int pages = vips_image_get_n_pages(image_.get());
    if (pages > 1 && format_ != "TIFF") throw several_pages(path_, pages);
    working_bytes_ = extra_bytes + decoding_bytes();
    convert_to_rgb();
    describe();
  }

  void read(Range rows, std::byte* to) override {
    if (rows.begin == 0 && is_turned()) {
      apply([&](VipsImage** out) {
        return (*out = vips_image_copy_memory(image_.get())) == nullptr ? -1 : 0;
      });
      apply([&](VipsImage** out) { return vips_autorot(image_.get(), out, nullptr); });
    }
    copy_rows(rows, to);
    // The JPEG loader reports its warnings only when it is closed.
    if (rows.end == info_.size[kY]) image_.reset();
    if (const std::string warning = take_damage_warning(); !warning.empty()) throw damaged(warning);
  }

 private:
  void copy_rows(Range rows, std::byte* to) const {
    const Owned<VipsRegion> region(vips_region_new(image_.get()));
    const VipsRect wanted{0, static_cast<int>(rows.begin), image_->Xsize,
                          static_cast<int>(rows.size())};
    check(vips_region_prepare(region.get(), &wanted));
    for (int y = wanted.top; y < VIPS_RECT_BOTTOM(&wanted); ++y) {
      to = std::copy_n(reinterpret_cast<const std::byte*>(VIPS_REGION_ADDR(region.get(), 0, y)),
                       info_.row_bytes(), to);
    }
  }

  Error damaged(std::string_view detail) const {
    return Error("{}: is a truncated or damaged {} file ({})", path_.string(), format_, detail);
  }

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
    const int64_t copies = (is_turned() ? 1 : 0) +
                           (is_set("interlaced") || is_set("jpeg-multiscan") ? 2 : 0) +
                           (format_ == "WebP" ? 4 : 0);
    const int64_t height = image_->Ysize;
    return static_cast<double>(VIPS_IMAGE_SIZEOF_LINE(image_.get())) *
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
    for (const char* field : {VIPS_META_EXIF_NAME, VIPS_META_XMP_NAME}) {
      if (has(field)) metadata.blobs[field] = blob(field);
    }
    // libvips saves only the EXIF tags that it also finds as fields of their own.
    const std::unique_ptr<char*, decltype(&g_strfreev)> fields(vips_image_get_fields(image),
                                                               g_strfreev);
    for (char** field = fields.get(); *field != nullptr; ++field) {
      const std::string_view name = *field;
      const char* text = nullptr;
      if (name.starts_with("exif-ifd") && !name.ends_with("-Orientation") &&
          vips_image_get_string(image, *field, &text) == 0) {
        metadata.texts[*field] = text;
      }
    }
  }

  fs::path path_;
  File file_;
  std::string_view format_;
  Owned<VipsImage> image_;
  bool is_converted_ = false;
};

}  // namespace

std::unique_ptr<Reader> open(const fs::path& path, double& extra_bytes) {
  File file = File::open_input(path);
  const std::string start = file.read_at(0, 4);
  for (const Loader& loader : kLoaders) {
    if (start.starts_with(loader.magic)) {
      return std::make_unique<VipsReader>(path, std::move(file), loader, extra_bytes);
    }
  }
  throw Error("{}: is not a TIFF, PNG, JPEG or WebP image", path.string());
}

}  // namespace flatout::image::vips
