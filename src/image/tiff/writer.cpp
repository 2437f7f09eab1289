#include <cmath>

#include "core/spill.h"
#include "core/units.h"
#include "image/tiff/metadata.h"

namespace flatout::image::tiff {
namespace {

constexpr int64_t kStripBytes = kMegabyte / 4;
constexpr int64_t kTileSide = 256;
constexpr int64_t kFlushBytes = 16 * kMegabyte;
// Classic TIFF has 32-bit offsets. The rest of the 4 GB is for the tags.
constexpr double kMostClassicBytes = 4000.0 * kMegabyte;

Size piece_for(const ImageInfo& info, const Encoding& encoding) {
  if (encoding.has_tiles()) return {kTileSide, kTileSide};
  return {
      round_up(ceil_div(kStripBytes, info.row_bytes()), encoding.compression == "jpeg" ? 16 : 1),
      info.size[kX]};
}

ImageInfo halved(ImageInfo info) {
  info.size = {ceil_div(info.size[kY], 2), ceil_div(info.size[kX], 2)};
  info.metadata = {.pixels_per_inch = info.metadata.pixels_per_inch,
                   .nodata = info.metadata.nodata};
  info.metadata.reframe({}, {0.5, 0.5});
  return info;
}

// Averages each 2x2 pixels of two rows; but labels and missing data can't be mixed, so it takes the
// first of those.
void halve(const ImageInfo& info, const std::byte* upper, const std::byte* lower, std::byte* to) {
  const bool mixes = !info.holds_labels && !info.metadata.nodata;
  with_sample_type(info.type, [&]<class Sample>(Sample) {
    const std::array rows{reinterpret_cast<const Sample*>(upper),
                          reinterpret_cast<const Sample*>(lower)};
    auto* out = reinterpret_cast<Sample*>(to);
    for (int64_t x = 0; x < info.size[kX]; x += 2) {
      const int64_t next = x + 1 < info.size[kX] ? info.bands : 0;
      for (int64_t at = x * info.bands; at < (x + 1) * info.bands; ++at) {
        float mean = 0;
        for (const Sample* row : rows)
          mean += (static_cast<float>(row[at]) + static_cast<float>(row[at + next])) / 4;
        if constexpr (std::is_integral_v<Sample>) mean = std::rint(mean);
        *out++ = mixes ? static_cast<Sample>(mean) : rows[0][at];
      }
    }
  });
}

class TiffWriter : public Writer {
 public:
  TiffWriter(const OutputFile& file, Encoding encoding)
      : file_(file), encoding_(std::move(encoding)) {}

  void write(const ImageInfo& info, const NextRow& next_row) override {
    const bool is_first = !tiff_;
    if (is_first) open(info);
    std::vector<ImageInfo> levels{info};
    while (encoding_.is_pyramid && std::ranges::max(levels.back().size) > kTileSide)
      levels.push_back(halved(levels.back()));
    if (is_ome_ || encoding_.is_pyramid) levels.front().metadata.imagej_text.clear();
    if (const std::string& text = levels.front().metadata.imagej_text; !text.empty())
      tiff_->set(TIFFTAG_IMAGEDESCRIPTION, text.c_str());
    if (is_first && is_ome_)
      tiff_->set(TIFFTAG_IMAGEDESCRIPTION, ome_xml_for(info, encoding_.pages).c_str());
    // OME-TIFF wants the levels below their page; OpenSlide and GDAL, after it.
    if (levels.size() > 1 && (is_ome_ || encoding_.pages > 1)) {
      tiff_->set(TIFFTAG_SUBIFD, static_cast<int>(levels.size() - 1),
                 std::vector<uint64_t>(levels.size()).data());
    }
    write_levels(levels, next_row);
  }

 private:
  void open(const ImageInfo& info) {
    const Size piece = encoding_.has_tiles() ? Size{kTileSide, kTileSide} : Size{1, 1};
    const double bytes =
        Shape{1, {round_up(info.size[kY], piece[kY]), round_up(info.size[kX], piece[kX])}}
            .pixels() *
        static_cast<double>(info.pixel_bytes() * encoding_.pages);
    // Noise grows under LZW.
    const double growth =
        (encoding_.is_pyramid ? 1.4 : 1) * (encoding_.compression == "none" ? 1 : 1.5);
    tiff_.emplace(file_.descriptor(), file_.path(),
                  bytes * growth > kMostClassicBytes ? "w8" : "w");
    is_ome_ = !info.metadata.ome_xml.empty() ||
              lower_case(file_.path().stem().extension().string()) == ".ome";
  }

  void set_layout(const ImageInfo& info) const {
    const Handle& file = tiff_.value();
    const bool is_rgb = info.colour_bands() == 3 || info.colour_bands() == 4;
    file.set(TIFFTAG_IMAGEWIDTH, static_cast<uint32_t>(info.size[kX]));
    file.set(TIFFTAG_IMAGELENGTH, static_cast<uint32_t>(info.size[kY]));
    file.set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(info.bands));
    file.set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * sample_bytes(info.type)));
    if (info.type == SampleType::kInt16) file.set(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_INT);
    if (info.type == SampleType::kFloat32) file.set(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    file.set(TIFFTAG_PHOTOMETRIC, is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    file.set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    const Size piece = piece_for(info, encoding_);
    file.set(encoding_.has_tiles() ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
             static_cast<uint32_t>(piece[kY]));
    if (encoding_.has_tiles()) file.set(TIFFTAG_TILEWIDTH, static_cast<uint32_t>(piece[kX]));

    std::vector<uint16_t> extras(info.colour_bands() - (is_rgb ? 3 : 1), EXTRASAMPLE_UNSPECIFIED);
    if (info.has_alpha) extras.push_back(EXTRASAMPLE_UNASSALPHA);
    if (!extras.empty())
      file.set(TIFFTAG_EXTRASAMPLES, static_cast<int>(extras.size()), extras.data());
  }

  // At the fastest levels: the others take several times as long, for a tenth less.
  void set_compression(const ImageInfo& info) const {
    const Handle& file = tiff_.value();
    const std::string& name = encoding_.compression;
    if (name == "none") return;
    if (name == "jpeg") {
      file.set(TIFFTAG_COMPRESSION, COMPRESSION_JPEG);
      file.set(TIFFTAG_JPEGQUALITY, encoding_.quality.value_or(Encoding::kUsualQuality));
      if (info.bands == 3) file.set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_YCBCR);
      return file.set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    if (name == "lzw") {
      file.set(TIFFTAG_COMPRESSION, COMPRESSION_LZW);
    } else {
      file.set(TIFFTAG_COMPRESSION, name == "zstd" ? COMPRESSION_ZSTD : COMPRESSION_ADOBE_DEFLATE);
      file.set(name == "zstd" ? TIFFTAG_ZSTD_LEVEL : TIFFTAG_ZIPQUALITY, 1);
    }
    if (info.type != SampleType::kFloat32) file.set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
  }

  // The next level waits in a spill while this one is written.
  void write_levels(std::span<const ImageInfo> levels, const NextRow& next_row) {
    const ImageInfo& info = levels.front();
    if (levels.size() == 1) return write_level(info, next_row);
    const ImageInfo& half = levels[1];
    Spill spill(half.bytes(),
                half.bytes() > kMegabyte ? std::optional(encoding_.spill_folder) : std::nullopt);
    std::vector<std::byte> upper(info.row_bytes());
    std::vector<std::byte> row(half.row_bytes());
    int64_t y = 0;
    write_level(info, [&] {
      const std::byte* given = next_row();
      if (y % 2 == 0) std::copy_n(given, upper.size(), upper.data());
      if (y % 2 == 1 || y + 1 == info.size[kY]) {
        halve(info, upper.data(), given, row.data());
        spill.write(y / 2 * half.row_bytes(), row);
      }
      ++y;
      return given;
    });
    tiff_->set(TIFFTAG_SUBFILETYPE, FILETYPE_REDUCEDIMAGE);
    y = 0;
    write_levels(levels.subspan(1), [&] {
      spill.read(y++ * half.row_bytes(), row);
      spill.check();
      return row.data();
    });
  }

  void write_level(const ImageInfo& info, const NextRow& next_row) {
    const Handle& file = tiff_.value();
    set_layout(info);
    set_compression(info);
    write_metadata(file, info.metadata);
    const Size piece = piece_for(info, encoding_);
    const int64_t piece_row_bytes = piece[kX] * info.pixel_bytes();
    const std::vector<Range> columns = cut({0, info.row_bytes()}, piece_row_bytes);
    // [piece][row][column]. What lies outside the image repeats its edge, which compresses best.
    std::vector<std::byte> pieces(columns.size() * piece[kY] * piece_row_bytes);
    uint32_t index = 0;
    for (const Range rows : cut({0, info.size[kY]}, piece[kY])) {
      const int64_t height = encoding_.has_tiles() ? piece[kY] : rows.size();
      const std::byte* row = nullptr;
      for (int64_t y = 0; y < height; ++y) {
        if (y < rows.size()) row = next_row();
        for (size_t i = 0; i < columns.size(); ++i) {
          std::byte* to = &pieces[(i * piece[kY] + y) * piece_row_bytes];
          std::copy(row + columns[i].begin, row + columns[i].end, to);
          for (int64_t at = columns[i].size(); at < piece_row_bytes; ++at)
            to[at] = to[at - info.pixel_bytes()];
        }
      }
      const auto encode = encoding_.has_tiles() ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
      for (size_t i = 0; i < columns.size(); ++i) {
        file.check(encode(file.get(), index++, &pieces[i * piece[kY] * piece_row_bytes],
                          height * piece_row_bytes) > 0);
      }
      if (rows.end * info.row_bytes() / kFlushBytes > rows.begin * info.row_bytes() / kFlushBytes)
        file_.start_flush();
    }
    file.check(TIFFWriteDirectory(file.get()) == 1);
  }

  const OutputFile& file_;
  Encoding encoding_;
  std::optional<Handle> tiff_;
  bool is_ome_ = false;
};

}  // namespace

double encoding_bytes(const ImageInfo& info, const Encoding& encoding) {
  const Size piece = piece_for(info, encoding);
  return static_cast<double>(
      ((3 + piece[kY]) * (info.size[kX] + 2 * piece[kX]) * info.pixel_bytes()) +
      (encoding.is_pyramid ? 4 : 2) * kMegabyte);
}

std::unique_ptr<Writer> make_writer(const OutputFile& file, const Encoding& encoding) {
  return std::make_unique<TiffWriter>(file, encoding);
}

}  // namespace flatout::image::tiff
