#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/output_file.h"
#include "image/metadata.h"

// Files to rows, and rows to files. A row holds its pixels' bands side by side, unpadded.
namespace flatout::image {

enum class SampleType : uint8_t { kUint8, kUint16, kInt16, kFloat32 };

inline int64_t sample_bytes(SampleType type) {
  if (type == SampleType::kUint8) return 1;
  return type == SampleType::kFloat32 ? 4 : 2;
}

// Calls visit(Sample{}) with the C++ type of `type`.
template <class Visit>
void with_sample_type(SampleType type, const Visit& visit) {
  if (type == SampleType::kUint8) return visit(uint8_t{});
  if (type == SampleType::kUint16) return visit(uint16_t{});
  if (type == SampleType::kInt16) return visit(int16_t{});
  visit(float{});
}

struct ImageInfo {
  Size size{};
  int64_t bands = 0;
  bool has_alpha = false;  // In the last band.
  SampleType type = SampleType::kUint8;
  Metadata metadata;
  bool holds_labels = false;  // Its values must not be mixed.
  bool can_be_reread = true;

  int64_t colour_bands() const { return bands - (has_alpha ? 1 : 0); }
  int64_t pixel_bytes() const { return bands * sample_bytes(type); }
  int64_t row_bytes() const { return size[kX] * pixel_bytes(); }
  int64_t bytes() const { return size[kY] * row_bytes(); }
};

// Where in a TIFF one of its images is. The first needs none.
struct Page {
  uint64_t offset = 0;
  int directory = 0;
};

// The part of a file that is read as the image.
struct Selection {
  int64_t level = 0;           // Of a pyramid; 0 is the largest.
  std::optional<Rect> region;  // In that level's pixels, upright.
  std::optional<Page> page;
  std::vector<Page> further_bands;  // Pages whose bands follow that page's own.
};

// Microscopes keep each channel in a page of its own.
struct ChannelPages {
  int64_t count = 1;
  int64_t stride = 1;  // From a channel's page to the next one's.
};

// Gives an image's rows from the top, upright. Errors name the file.
class Reader {
 public:
  virtual ~Reader() = default;

  const ImageInfo& info() const { return info_; }
  // About the most memory that decoding will take.
  double working_bytes() const { return working_bytes_; }
  // What the user should know about how the file was read.
  const std::vector<std::string>& notes() const { return notes_; }

  // All the file's, if the selection named none and there are several.
  const std::vector<Page>& pages() const { return pages_; }
  const ChannelPages& channel_pages() const { return channel_pages_; }

  // `rows` must follow those of the last call.
  virtual void read(Range rows, std::byte* to) = 0;
  // All the rows, if they lie in memory, dense and aligned, and so need no reading.
  virtual const std::byte* rows_in_memory() const { return nullptr; }

 protected:
  // Makes `info_` that of the selection's region, which starts at `origin_`. Throws Error if it
  // isn't inside.
  void select_region(const Selection& selection, const std::filesystem::path& path);

  friend std::unique_ptr<Reader> open_image(const std::filesystem::path&, const Selection&);

  Size origin_{};
  std::vector<Page> pages_;
  ChannelPages channel_pages_;
  ImageInfo info_;
  double working_bytes_ = 0;
  std::vector<std::string> notes_;
};

// Tells the format by the content. Throws Error.
std::unique_ptr<Reader> open_image(const std::filesystem::path& path,
                                   const Selection& selection = {});

// Whether its name or its first bytes say that it is one, sound or not.
bool is_image_file(const std::filesystem::path& path);

enum class Format : uint8_t { kTiff, kPng, kJpeg, kWebp, kAvif, kHeic };

// By the suffix, if it is that of a format that is written.
std::optional<Format> find_format(const std::filesystem::path& path);
// The same; throws UsageError.
Format format_for(const std::filesystem::path& path);

struct Encoding {
  // At 90 and above libvips also stops subsampling a JPEG's colour.
  static constexpr int kUsualQuality = 95;

  Format format = Format::kTiff;
  std::optional<int> quality;  // Without one, WebP is lossless and the others have kUsualQuality.
  // These are for TIFF.
  std::string compression = "none";
  bool is_tiled = false;
  bool is_pyramid = false;
  int64_t pages = 1;
  std::filesystem::path spill_folder;

  bool has_tiles() const { return is_tiled || is_pyramid; }
};

// `wanted` at the best depth that the format has, or at its own if `must_keep_depth`. Throws Error
// if it can't hold the image.
ImageInfo storable(ImageInfo wanted, const Encoding& encoding, bool must_keep_depth,
                   const std::filesystem::path& path);

// About the most memory that writing will take beyond what is loaded now; loads the codec.
double writing_bytes(const ImageInfo& info, const Encoding& encoding);

// Called for each row in order, perhaps from other threads. The row is valid until the next call.
using NextRow = std::function<const std::byte*()>;

class Writer {
 public:
  virtual ~Writer() = default;
  // Once for each page. Returns when all is written, but doesn't commit. Throws Error, or what
  // `next_row` throws.
  virtual void write(const ImageInfo& info, const NextRow& next_row) = 0;
  // If the page ends up in memory, its dense rows, which may be filled instead of calling write().
  virtual std::byte* rows_in_memory(const ImageInfo& /*info*/) { return nullptr; }
};

// `file` must outlive it.
std::unique_ptr<Writer> open_writer(const OutputFile& file, const Encoding& encoding);

}  // namespace flatout::image
