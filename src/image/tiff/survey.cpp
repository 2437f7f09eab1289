#include "image/tiff/survey.h"

#include <algorithm>
#include <ranges>

namespace flatout::image::tiff {
namespace {

namespace fs = std::filesystem;

uint16_t last_extra_sample(const Handle& file) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  return count == 0 ? EXTRASAMPLE_UNSPECIFIED : kinds[count - 1];
}

std::optional<SampleType> sample_type(const Handle& file) {
  const auto format = file.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const auto bits = file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  if (format == SAMPLEFORMAT_UINT && bits == 8) return SampleType::kUint8;
  if (format == SAMPLEFORMAT_UINT && bits == 16) return SampleType::kUint16;
  if (format == SAMPLEFORMAT_INT && bits == 16) return SampleType::kInt16;
  if (format == SAMPLEFORMAT_IEEEFP && bits == 32) return SampleType::kFloat32;
  return std::nullopt;
}

// libtiff gives these as RGB.
bool is_jpeg_colour(const Handle& file) {
  return file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR &&
         file.tag<uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG && !has_separate_planes(file);
}

uint32_t piece_count(const Handle& file) {
  return TIFFIsTiled(file.get()) != 0 ? TIFFNumberOfTiles(file.get())
                                      : TIFFNumberOfStrips(file.get());
}

bool is_sparse(const Handle& file) {
  return std::ranges::any_of(std::views::iota(0U, piece_count(file)), [&](uint32_t piece) {
    return TIFFGetStrileByteCount(file.get(), piece) == 0;
  });
}

}  // namespace

int64_t largest_stored_piece(const Handle& file, const File& input, const fs::path& path) {
  TIFF* tiff = file.get();
  const uint64_t file_size = input.size();
  const uint32_t count = piece_count(file);
  uint64_t largest = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t bytes = TIFFGetStrileByteCount(tiff, i);
    if (bytes > file_size || TIFFGetStrileOffset(tiff, i) > file_size - bytes) {
      throw Error("{}: is truncated: its pixels go on past the end of the file", path.string());
    }
    largest = std::max(largest, bytes);
  }
  return static_cast<int64_t>(largest);
}

Size size_of(const Handle& file) {
  return {file.tag<uint32_t>(TIFFTAG_IMAGELENGTH), file.tag<uint32_t>(TIFFTAG_IMAGEWIDTH)};
}

Size piece_size(const Handle& file) {
  if (TIFFIsTiled(file.get()) != 0) {
    return {file.tag<uint32_t>(TIFFTAG_TILELENGTH), file.tag<uint32_t>(TIFFTAG_TILEWIDTH)};
  }
  return {
      std::min(file.tag<uint32_t>(TIFFTAG_ROWSPERSTRIP), file.tag<uint32_t>(TIFFTAG_IMAGELENGTH)),
      file.tag<uint32_t>(TIFFTAG_IMAGEWIDTH)};
}

bool keeps_its_values(const Handle& file) {
  const auto meaning = file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
  return (meaning == PHOTOMETRIC_MINISBLACK || meaning == PHOTOMETRIC_RGB ||
          is_jpeg_colour(file)) &&
         last_extra_sample(file) != EXTRASAMPLE_ASSOCALPHA;
}

std::optional<SampleType> plain_type(const Handle& file) {
  const bool is_upright = file.tag<uint16_t>(TIFFTAG_ORIENTATION) == ORIENTATION_TOPLEFT;
  return keeps_its_values(file) && is_upright ? sample_type(file) : std::nullopt;
}

void require_fit_for_vips(const Handle& file, const fs::path& path) {
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) throw Error("{}: flatout does not read TIFF files with {}", path.string(), what);
  };
  const auto format = file.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const auto bits = file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const auto meaning = file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
  const auto bands = file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const bool is_unsigned = format == SAMPLEFORMAT_UINT;
  const bool is_packed = is_unsigned && bands == 1 && (bits == 1 || bits == 2 || bits == 4);
  require(sample_type(file) || is_packed,
          fmt::format("{}-bit {} samples of this kind; it reads 8-bit, 16-bit and float32", bits,
                      format == SAMPLEFORMAT_IEEEFP ? "float" : "integer"));
  const bool is_direct = meaning == PHOTOMETRIC_MINISBLACK || meaning == PHOTOMETRIC_RGB;
  const bool is_converted = meaning == PHOTOMETRIC_MINISWHITE || meaning == PHOTOMETRIC_PALETTE ||
                            meaning == PHOTOMETRIC_SEPARATED || meaning == PHOTOMETRIC_CIELAB ||
                            is_jpeg_colour(file);
  require(
      is_direct || (is_converted && is_unsigned),
      fmt::format("this coding of colour (photometric {}) in these samples; save it as RGB or grey",
                  meaning));
  require(is_unsigned || last_extra_sample(file) != EXTRASAMPLE_ASSOCALPHA,
          "premultiplied alpha in float or signed samples");
  require(!has_separate_planes(file), "separate planes, unless they are upright RGB or grey");
  require(!is_sparse(file), "tiles or strips left out, unless they are upright RGB or grey");
  // libvips would take any other extra band for alpha.
  const int colours = meaning == PHOTOMETRIC_SEPARATED ? 4 : 3;
  const bool is_transparent = last_extra_sample(file) != EXTRASAMPLE_UNSPECIFIED;
  require(is_transparent || bands == 1 || bands == colours,
          "extra bands, unless they are upright RGB or grey");
}

bool has_alpha(const Handle& file) {
  return file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > 1 &&
         last_extra_sample(file) == EXTRASAMPLE_UNASSALPHA;
}

bool has_separate_planes(const Handle& file) {
  return file.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE &&
         file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > 1;
}

}  // namespace flatout::image::tiff
