// Reads TIFF files whose samples are plain numbers, in strips or tiles, interleaved or in planes.
// libvips reads the others; it scrambles separate planes, and takes any extra band for alpha.

#include <cmath>
#include <deque>
#include <limits>

#include "core/units.h"
#include "image/tiff/metadata.h"
#include "image/tiff/pages.h"
#include "image/tiff/survey.h"

namespace flatout::image::tiff {
namespace {

namespace fs = std::filesystem;

// A larger strip is decoded row by row, and from a mapping: libtiff would otherwise load all of it.
constexpr double kLargestWholeStripBytes = 4 * kMegabyte;

bool decodes_by_rows(const Handle& file) {
  constexpr std::array kStreaming{COMPRESSION_NONE,    COMPRESSION_LZW,  COMPRESSION_ADOBE_DEFLATE,
                                  COMPRESSION_DEFLATE, COMPRESSION_ZSTD, COMPRESSION_JPEG,
                                  COMPRESSION_PACKBITS};
  return TIFFIsTiled(file.get()) == 0 &&
         std::ranges::count(kStreaming, file.tag<uint16_t>(TIFFTAG_COMPRESSION)) > 0;
}

// A row of decoded pieces, and one piece as stored, as decoded and in its codec's own buffers.
double piece_memory(const Handle& file, Size piece, int64_t width, int64_t stored_bytes) {
  const double pixel_bytes = file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) *
                             std::max(1, file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE) / 8);
  const Shape held{1, {piece[kY], width + 4 * piece[kX]}};
  return held.pixels() * pixel_bytes + static_cast<double>(stored_bytes);
}

// What a sparse file leaves out is missing data, as GDAL writes it; without such a value, zeros.
void fill_left_out(const ImageInfo& info, std::span<std::byte> piece) {
  with_sample_type(info.type, [&]<class Sample>(Sample) {
    using Limits = std::numeric_limits<Sample>;
    double value = info.metadata.nodata.value_or(0);
    const double nearest = std::clamp<double>(value, Limits::lowest(), Limits::max());
    if (std::is_integral_v<Sample> && std::rint(nearest) != value) {
      value = 0;
    } else if (std::isfinite(value)) {
      value = nearest;
    }
    std::fill_n(reinterpret_cast<Sample*>(piece.data()), piece.size() / sizeof(Sample),
                static_cast<Sample>(value));
  });
}

class TiffReader : public Reader {
 public:
  TiffReader(const Handle& file, fs::path path, const Selection& selection, Metadata metadata,
             int64_t stored_bytes)
      : input_(File::open_input(path)),
        path_(std::move(path)),
        offset_(TIFFCurrentDirOffset(file.get())),
        height_(size_of(file)[kY]),
        piece_(piece_size(file)) {
    info_ = {size_of(file), file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL), has_alpha(file),
             plain_type(file).value(), std::move(metadata)};
    select_region(selection, path_);
    if (has_separate_planes(file)) planes_ = info_.bands;
    by_rows_ = decodes_by_rows(file) &&
               Shape{1, piece_}.pixels() * static_cast<double>(info_.pixel_bytes()) >
                   kLargestWholeStripBytes;
    if (by_rows_) {
      piece_[kY] = 1;
      stored_bytes = 4 * kMegabyte * planes_;
    }
    working_bytes_ = piece_memory(file, piece_, info_.size[kX], stored_bytes);
  }

  void read(Range rows, std::byte* to) override {
    // Rows can't be skipped within a strip.
    for (int64_t y = 0; by_rows_ && rows.begin == 0 && y < origin_[kY]; ++y) {
      decode_rows_from(y);
      for (const Handle& file : files_) file.drop_mapped_pages();
    }
    for (int64_t y = origin_[kY] + rows.begin; y < origin_[kY] + rows.end; ++y) {
      if (y % piece_[kY] == 0 || y == origin_[kY]) decode_rows_from(round_down(y, piece_[kY]));
      to = std::copy_n(&rows_[y % piece_[kY] * info_.row_bytes()], info_.row_bytes(), to);
    }
    for (const Handle& file : files_) file.drop_mapped_pages();
  }

 private:
  // A strip can only be decoded from its start, so by rows each plane keeps its own place.
  const Handle& handle_for(int64_t plane) {
    if (!by_rows_) plane = 0;
    if (plane < std::ssize(files_)) return files_[plane];
    const Handle& file =
        files_.emplace_back(input_.descriptor(), path_, by_rows_ ? "r" : "rm", offset_);
    if (file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
      file.check(TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) == 1);
    }
    return file;
  }

  void decode_rows_from(int64_t y) {
    const int64_t stored_bytes = info_.pixel_bytes() / planes_;
    const int64_t rows = std::min(piece_[kY], height_ - y);
    const Range wanted = Range{0, info_.size[kX]}.shifted(origin_[kX]);
    rows_.resize(piece_[kY] * info_.row_bytes());
    decoded_.resize(piece_[kY] * piece_[kX] * stored_bytes);
    for (int64_t plane = 0; plane < planes_; ++plane) {
      for (const Range piece : cut(wanted.aligned(piece_[kX]), piece_[kX])) {
        const Range columns = piece.within(wanted);
        decode_piece(y, piece.begin, plane, rows * piece_[kX] * stored_bytes);
        const int64_t run_bytes = planes_ == 1 ? columns.size() * stored_bytes : stored_bytes;
        for (int64_t row = 0; row < rows; ++row) {
          const std::byte* from =
              &decoded_[(row * piece_[kX] + columns.begin - piece.begin) * stored_bytes];
          std::byte* to =
              &rows_[row * info_.row_bytes() +
                     (columns.begin - wanted.begin) * info_.pixel_bytes() + plane * stored_bytes];
          for (int64_t at = 0; at < columns.size() * stored_bytes; at += run_bytes) {
            std::copy_n(from + at, run_bytes, to + at * planes_);
          }
        }
      }
    }
  }

  void decode_piece(int64_t y, int64_t x, int64_t plane, int64_t needed_bytes) {
    const Handle& file = handle_for(plane);
    TIFF* tiff = file.get();
    const auto sample = static_cast<uint16_t>(plane);
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const uint32_t index =
        is_tiled ? TIFFComputeTile(tiff, x, y, 0, sample) : TIFFComputeStrip(tiff, y, sample);
    if (TIFFGetStrileByteCount(tiff, index) == 0) {
      fill_left_out(info_, decoded_);
    } else if (by_rows_) {
      file.check(TIFFScanlineSize(tiff) == needed_bytes &&
                 TIFFReadScanline(tiff, decoded_.data(), y, sample) == 1);
    } else {
      const auto decode = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
      file.check(decode(tiff, index, decoded_.data(), std::ssize(decoded_)) >= needed_bytes);
    }
  }

  File input_;
  fs::path path_;
  uint64_t offset_;  // Of its directory.
  int64_t height_;   // Of the whole image.
  Size piece_;       // What is decoded at once: a tile, a strip or one row.
  bool by_rows_ = false;
  int64_t planes_ = 1;
  std::deque<Handle> files_;
  std::vector<std::byte> decoded_;
  std::vector<std::byte> rows_;
};

}  // namespace

std::unique_ptr<Reader> open(const fs::path& path, const Selection& selection, Handover& handover) {
  const File input = File::open_input(path);
  const Page page = selection.page.value_or(Page{});
  const Handle largest(input.descriptor(), path, "rmO", page.offset);
  handover.is_slide = is_slide(largest);
  if (handover.is_slide) return nullptr;
  if (!selection.page) handover.pages = find_pages(input, path);
  const std::vector<Level> levels = find_levels(input, path, page);
  require_level(selection, std::ssize(levels), path);
  const Level level = levels[selection.level];
  const Handle file(input.descriptor(), path, "rm", level.offset);
  handover.directory = level.directory;
  handover.subdirectory = level.subdirectory;
  handover.metadata = read_metadata(largest, input);
  if (!handover.pages.empty()) {
    read_ome_stack(handover);
    read_imagej_stack(handover);
  }
  handover.metadata->reframe({}, scale_between(size_of(largest), size_of(file)));
  const int64_t stored_bytes = largest_stored_piece(file, input, path);
  if (const auto scheme = file.tag<uint16_t>(TIFFTAG_COMPRESSION);
      TIFFIsCODECConfigured(scheme) == 0) {
    throw Error("{}: is compressed by a method (number {}) that libtiff lacks", path.string(),
                scheme);
  }
  if (plain_type(file))
    return std::make_unique<TiffReader>(file, path, selection, *handover.metadata, stored_bytes);
  require_fit_for_vips(file, path);
  // It would be the number of a colour, or a value before its inversion.
  if (!keeps_its_values(file)) handover.metadata->nodata.reset();
  // libvips keeps two rows of pieces, and a palette makes three bands of one.
  handover.extra_bytes = 3 * piece_memory(file, piece_size(file), size_of(file)[kX], stored_bytes);
  return nullptr;
}

}  // namespace flatout::image::tiff
