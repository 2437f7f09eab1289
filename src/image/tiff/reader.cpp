// Reads TIFF files whose samples are plain numbers, in strips or tiles, interleaved or in planes.
// libvips reads the others; it scrambles separate planes, and takes any extra band for alpha.

#include <cstring>
#include <deque>

#include "core/units.h"
#include "image/tiff/handle.h"

namespace flatout::image::tiff {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMappedPieceBytes = 2 * kMegabyte;

std::optional<SampleType> sample_type(const Handle& file) {
  const std::pair kind(file.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT),
                       file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE));
  if (kind == decltype(kind)(SAMPLEFORMAT_UINT, 8)) return SampleType::kUint8;
  if (kind == decltype(kind)(SAMPLEFORMAT_UINT, 16)) return SampleType::kUint16;
  if (kind == decltype(kind)(SAMPLEFORMAT_INT, 16)) return SampleType::kInt16;
  if (kind == decltype(kind)(SAMPLEFORMAT_IEEEFP, 32)) return SampleType::kFloat32;
  return std::nullopt;
}

uint16_t last_extra_sample(const Handle& file) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  return count == 0 ? EXTRASAMPLE_UNSPECIFIED : kinds[count - 1];
}

bool is_plain(const Handle& file) {
  const auto meaning = file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
  return sample_type(file) && (meaning == PHOTOMETRIC_MINISBLACK || meaning == PHOTOMETRIC_RGB) &&
         file.tag<uint16_t>(TIFFTAG_ORIENTATION) == ORIENTATION_TOPLEFT &&
         last_extra_sample(file) != EXTRASAMPLE_ASSOCALPHA;
}

// The smaller copies in a pyramid, and masks, are not pages.
int64_t count_pages(const File& input, const fs::path& path) {
  const Handle file(input.descriptor(), path, "rmO");
  int64_t pages = 1;
  while (TIFFReadDirectory(file.get()) != 0) {
    if ((file.tag<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
      ++pages;
  }
  return pages;
}

Metadata read_metadata(const Handle& file) {
  Metadata metadata;
  const auto unit = file.tag<uint16_t>(TIFFTAG_RESOLUTIONUNIT);
  const double per_inch = unit == RESUNIT_CENTIMETER ? 2.54 : 1;
  const PerAxis<double> resolution{per_inch * file.tag<float>(TIFFTAG_YRESOLUTION),
                                   per_inch * file.tag<float>(TIFFTAG_XRESOLUTION)};
  if (unit != RESUNIT_NONE && resolution[kY] > 0 && resolution[kX] > 0)
    metadata.pixels_per_inch = resolution;
  uint32_t size = 0;
  const char* profile = nullptr;
  if (TIFFGetField(file.get(), TIFFTAG_ICCPROFILE, &size, &profile) != 0)
    metadata.icc_profile.assign(profile, size);
  return metadata;
}

// Refuses a cut file now, rather than after hours of work. Returns the largest strip or tile.
int64_t check_extents(const Handle& file, const fs::path& path) {
  TIFF* tiff = file.get();
  const uint64_t file_size = fs::file_size(path);
  const uint32_t count =
      TIFFIsTiled(tiff) != 0 ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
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

class TiffReader : public Reader {
 public:
  // libtiff reads a whole strip before it decodes any of it, unless the file is mapped.
  TiffReader(File input, fs::path path, int64_t largest_piece_bytes)
      : input_(std::move(input)),
        path_(std::move(path)),
        is_mapped_(largest_piece_bytes > kMappedPieceBytes) {
    const Handle& file = open_plane();
    info_.size = {file.tag<uint32_t>(TIFFTAG_IMAGELENGTH), file.tag<uint32_t>(TIFFTAG_IMAGEWIDTH)};
    info_.bands = file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    info_.has_alpha = info_.bands > 1 && last_extra_sample(file) == EXTRASAMPLE_UNASSALPHA;
    info_.type = sample_type(file).value();
    info_.metadata = read_metadata(file);
    if (file.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) planes_ = info_.bands;
    is_tiled_ = TIFFIsTiled(file.get()) != 0;
    piece_ = is_tiled_ ? Size{file.tag<uint32_t>(TIFFTAG_TILELENGTH),
                              file.tag<uint32_t>(TIFFTAG_TILEWIDTH)}
                       : Size{1, info_.size[kX]};
    const int64_t piece_bytes =
        is_mapped_ && !is_tiled_ ? 2 * kMappedPieceBytes : largest_piece_bytes;
    const auto stored = static_cast<double>(piece_bytes * (is_tiled_ ? 1 : planes_));
    working_bytes_ = stored +
                     static_cast<double>(info_.row_bytes()) * static_cast<double>(piece_[kY]) +
                     Shape{1, piece_}.pixels() * static_cast<double>(pixel_bytes());
  }

  void read(Range rows, std::byte* to) override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      if (y % piece_[kY] == 0) decode_rows_from(y);
      to = std::copy_n(&rows_[y % piece_[kY] * info_.row_bytes()], info_.row_bytes(), to);
    }
    for (const Handle& file : files_) file.drop_mapped_pages();
  }

 private:
  int64_t pixel_bytes() const { return info_.bands * sample_bytes(info_.type); }

  const Handle& open_plane() {
    return files_.emplace_back(input_.descriptor(), path_, is_mapped_ ? "r" : "rm");
  }

  void decode_rows_from(int64_t y) {
    const int64_t stored_bytes = pixel_bytes() / planes_;
    rows_.resize(piece_[kY] * info_.row_bytes());
    decoded_.resize(piece_[kY] * piece_[kX] * stored_bytes);
    for (int64_t plane = 0; plane < planes_; ++plane) {
      for (const Range columns : cut({0, info_.size[kX]}, piece_[kX])) {
        decode_piece(y, columns.begin, plane);
        for (int64_t row = 0; row < piece_[kY]; ++row) {
          const std::byte* from = &decoded_[row * piece_[kX] * stored_bytes];
          std::byte* to = &rows_[row * info_.row_bytes() + columns.begin * pixel_bytes() +
                                 plane * stored_bytes];
          if (planes_ == 1) {
            std::copy_n(from, columns.size() * stored_bytes, to);
            continue;
          }
          for (int64_t x = 0; x < columns.size(); ++x)
            std::copy_n(from + x * stored_bytes, stored_bytes, to + x * pixel_bytes());
        }
      }
    }
  }

  void decode_piece(int64_t y, int64_t x, int64_t plane) {
    const auto sample = static_cast<uint16_t>(plane);
    if (is_tiled_) {
      const Handle& file = files_.front();
      const uint32_t tile = TIFFComputeTile(file.get(), x, y, 0, sample);
      file.check(TIFFReadEncodedTile(file.get(), tile, decoded_.data(), std::ssize(decoded_)) ==
                 std::ssize(decoded_));
      return;
    }
    // A strip can only be decoded from its start, so each plane keeps its place in a handle of its
    // own.
    const Handle& file = plane < std::ssize(files_) ? files_[plane] : open_plane();
    file.check(TIFFScanlineSize(file.get()) == std::ssize(decoded_) &&
               TIFFReadScanline(file.get(), decoded_.data(), y, sample) == 1);
  }

  File input_;
  fs::path path_;
  bool is_mapped_;
  std::deque<Handle> files_;
  int64_t planes_ = 1;
  bool is_tiled_ = false;
  Size piece_{};  // What is decoded at once: a tile, or one row.
  std::vector<std::byte> decoded_;
  std::vector<std::byte> rows_;
};

}  // namespace

std::unique_ptr<Reader> open(const fs::path& path) {
  const File input = File::open_input(path);
  if (const int64_t pages = count_pages(input, path); pages > 1) throw several_pages(path, pages);
  const Handle file(input.descriptor(), path, "rm");
  const int64_t largest_piece_bytes = check_extents(file, path);
  if (is_plain(file))
    return std::make_unique<TiffReader>(File::open_input(path), path, largest_piece_bytes);
  if (file.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE &&
      file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > 1) {
    throw Error(
        "{}: has separate planes, which flatout reads only as upright grey or RGB of 8 or 16 bits "
        "or float32",
        path.string());
  }
  return nullptr;
}

}  // namespace flatout::image::tiff
