// Writes PNG around ISA-L's deflate. With libpng and zlib, even at their fastest, an enlarged image
// takes longer to encode than to compute.

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <libexif/exif-data.h>

#include <bit>
#include <cmath>
#include <span>

#include "core/units.h"
#include "image/png/reader.h"

namespace flatout::image::png {
namespace {

using namespace std::string_literals;

constexpr size_t kChunkBytes = kMegabyte / 4;
constexpr int64_t kChunksToFlush = 32;

std::string big_endian(int64_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

// One zlib stream, handed on in pieces.
class Deflater {
 public:
  explicit Deflater(std::function<void(std::string_view)> take) : take_(std::move(take)) {
    isal_deflate_init(&stream_);
    stream_.gzip_flag = IGZIP_ZLIB;
    stream_.level = 1;
    stream_.level_buf = room_->tables.data();
    stream_.level_buf_size = static_cast<uint32_t>(room_->tables.size());
  }

  void add(std::span<uint8_t> bytes, bool is_last) {
    stream_.next_in = bytes.data();
    stream_.avail_in = static_cast<uint32_t>(bytes.size());
    stream_.end_of_stream = is_last ? 1 : 0;
    const auto has_ended = [&] { return stream_.internal_state.state == ZSTATE_END; };
    while (is_last ? !has_ended() : stream_.avail_in > 0) {
      if (stream_.avail_out == 0) {
        stream_.next_out = reinterpret_cast<uint8_t*>(room_->piece.data());
        stream_.avail_out = kChunkBytes;
      }
      if (isal_deflate(&stream_) != COMP_OK) throw std::logic_error("deflate was set up wrongly");
      if (stream_.avail_out == 0 || has_ended())
        take_({room_->piece.data(), kChunkBytes - stream_.avail_out});
    }
  }

 private:
  struct Room {
    std::array<uint8_t, ISAL_DEF_LVL1_DEFAULT> tables;
    std::array<char, kChunkBytes> piece;
  };

  std::function<void(std::string_view)> take_;
  isal_zstream stream_{};
  // Not cleared, which would take as long as encoding a small image.
  std::unique_ptr<Room> room_ = std::make_unique_for_overwrite<Room>();
};

std::string deflated(const std::string& text) {
  std::string result;
  std::vector<uint8_t> bytes(text.begin(), text.end());
  Deflater([&](std::string_view piece) { result += piece; }).add(bytes, true);
  return result;
}

// Without what described the input's pixels: their turn, size, resolution and thumbnail.
std::string lasting_exif(const std::string& exif) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(),
                                                                   exif_data_unref);
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_IGNORE_UNKNOWN_TAGS);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(exif.data()),
                      static_cast<unsigned>(exif.size()));
  for (const ExifIfd directory : {EXIF_IFD_0, EXIF_IFD_1, EXIF_IFD_EXIF}) {
    for (const ExifTag tag :
         {EXIF_TAG_ORIENTATION, EXIF_TAG_X_RESOLUTION, EXIF_TAG_Y_RESOLUTION, EXIF_TAG_IMAGE_WIDTH,
          EXIF_TAG_IMAGE_LENGTH, EXIF_TAG_PIXEL_X_DIMENSION, EXIF_TAG_PIXEL_Y_DIMENSION}) {
      if (ExifEntry* entry = exif_content_get_entry(data->ifd[directory], tag))
        exif_content_remove_entry(data->ifd[directory], entry);
    }
  }
  using Bytes = std::unique_ptr<unsigned char, decltype(&std::free)>;
  const Bytes thumbnail(std::exchange(data->data, nullptr), std::free);
  data->size = 0;
  unsigned char* saved = nullptr;
  unsigned size = 0;
  exif_data_save_data(data.get(), &saved, &size);
  const Bytes owner(saved, std::free);
  // PNG leaves out JPEG's "Exif" and two zeros.
  return {saved + std::min(size, 6U), saved + size};
}

// Each byte less that of the pixel to its left, with 16-bit samples big-endian.
template <int64_t kSwap>
void filter_row(const uint8_t* __restrict row, int64_t bytes, int64_t pixel_bytes,
                uint8_t* __restrict to) {
  // A fixed count, which the compiler works on as vectors.
  constexpr int64_t kBatch = 64;
  int64_t at = 0;
  for (; at < pixel_bytes; ++at) to[at] = row[at ^ kSwap];
  for (; at + kBatch <= bytes; at += kBatch) {
    for (int64_t i = 0; i < kBatch; ++i)
      to[at + i] = row[at + (i ^ kSwap)] - row[at - pixel_bytes + (i ^ kSwap)];
  }
  for (; at < bytes; ++at) to[at] = row[at ^ kSwap] - row[(at - pixel_bytes) ^ kSwap];
}

class PngWriter : public Writer {
 public:
  explicit PngWriter(const OutputFile& file) : file_(file) {}

  void write(const ImageInfo& info, const NextRow& next_row) override {
    file_.append("\x89PNG\r\n\x1a\n");
    const auto depth = static_cast<char>(8 * sample_bytes(info.type));
    const auto colour =
        static_cast<char>((info.colour_bands() == 3 ? 2 : 0) + (info.has_alpha ? 4 : 0));
    write_chunk("IHDR",
                big_endian(info.size[kX]) + big_endian(info.size[kY]) + depth + colour + "\0\0\0"s);
    write_metadata(info.metadata);

    int64_t chunks = 0;
    Deflater deflater([&](std::string_view piece) {
      write_chunk("IDAT", piece);
      if (++chunks % kChunksToFlush == 0) file_.start_flush();
    });
    static_assert(std::endian::native == std::endian::little);
    const auto filter = depth == 16 ? filter_row<1> : filter_row<0>;
    constexpr uint8_t kSubtractsLeft = 1;
    std::vector<uint8_t> line(1 + info.row_bytes(), kSubtractsLeft);
    for (int64_t y = 0; y < info.size[kY]; ++y) {
      filter(reinterpret_cast<const uint8_t*>(next_row()), info.row_bytes(), info.pixel_bytes(),
             &line[1]);
      deflater.add(line, y + 1 == info.size[kY]);
    }
    write_chunk("IEND", "");
  }

 private:
  void write_metadata(const Metadata& metadata) const {
    if (!metadata.icc_profile.empty())
      write_chunk("iCCP", "icc\0\0"s + deflated(metadata.icc_profile));
    if (const auto resolution = metadata.pixels_per_inch) {
      const auto per_metre = [&](Axis axis) {
        return big_endian(
            std::llround(std::clamp<double>((*resolution)[axis] / kMetresPerInch, 1, INT32_MAX)));
      };
      write_chunk("pHYs", per_metre(kX) + per_metre(kY) + '\1');
    }
    if (!metadata.exif.empty()) write_chunk("eXIf", lasting_exif(metadata.exif));
    if (!metadata.xmp.empty())
      write_chunk("iTXt", std::string(kXmpKey) + "\0\0\0\0\0"s + metadata.xmp);
  }

  void write_chunk(std::string_view type, std::string_view content) const {
    std::string chunk = big_endian(std::ssize(content)).append(type).append(content);
    const uint32_t check =
        crc32_gzip_refl(0, reinterpret_cast<const uint8_t*>(&chunk[4]), chunk.size() - 4);
    file_.append(chunk.append(big_endian(check)));
  }

  const OutputFile& file_;
};

constexpr Codec kCodec{open,
                       [](const ImageInfo& info, const Encoding&) {
                         return static_cast<double>(info.row_bytes() + 2 * kMegabyte);
                       },
                       [](const OutputFile& file, const Encoding&) -> std::unique_ptr<Writer> {
                         return std::make_unique<PngWriter>(file);
                       }};

}  // namespace
}  // namespace flatout::image::png

const flatout::image::Codec* flatout_codec() { return &flatout::image::png::kCodec; }
