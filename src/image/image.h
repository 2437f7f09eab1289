#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/output_file.h"
#include "core/range.h"

// Files to rows, and rows to files. A row holds its pixels' bands side by side, unpadded.
namespace flatout::image {

enum class SampleType : uint8_t { kUint8, kUint16, kInt16, kFloat32 };

inline int64_t sample_bytes(SampleType type) {
  if (type == SampleType::kUint8) return 1;
  return type == SampleType::kFloat32 ? 4 : 2;
}

struct Metadata {
  std::optional<PerAxis<double>> pixels_per_inch;
  std::string icc_profile;
  // EXIF and XMP under libvips' names. Only PNG and JPEG keep these.
  std::map<std::string, std::string> blobs;
  std::map<std::string, std::string> texts;
};

struct ImageInfo {
  Size size{};
  int64_t bands = 0;
  bool has_alpha = false;  // In the last band.
  SampleType type = SampleType::kUint8;
  Metadata metadata;

  int64_t colour_bands() const { return bands - (has_alpha ? 1 : 0); }
  int64_t row_bytes() const { return size[kX] * bands * sample_bytes(type); }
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

  // `rows` must follow those of the last call.
  virtual void read(Range rows, std::byte* to) = 0;

 protected:
  ImageInfo info_;
  double working_bytes_ = 0;
  std::vector<std::string> notes_;
};

// Tells the format by the content. Throws Error.
std::unique_ptr<Reader> open_image(const std::filesystem::path& path);

enum class Format : uint8_t { kTiff, kPng, kJpeg };

// By the suffix. Throws UsageError.
Format format_for(const std::filesystem::path& path);

// `wanted` at the best depth that the format has. Throws Error if it can't hold the image.
ImageInfo storable(ImageInfo wanted, Format format, const std::filesystem::path& path);

// About the most memory that write_image will take beyond what is loaded now; loads the codec.
double writing_bytes(const ImageInfo& info, Format format);

// Called for each row in order, perhaps from other threads. The row is valid until the next call.
using NextRow = std::function<const std::byte*()>;

// Returns when all is written, but doesn't commit. Throws Error, or what `next_row` throws.
void write_image(const OutputFile& file, Format format, const ImageInfo& info,
                 const NextRow& next_row);

}  // namespace flatout::image
