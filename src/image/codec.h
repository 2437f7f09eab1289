#pragma once

#include "image/image.h"

namespace flatout::image {

// The largest width or height, which is libvips' too, and the most bands.
inline constexpr int64_t kMaxSide = 10'000'000;
inline constexpr int64_t kMaxBands = 4096;

// A module of readers and writers. Each is opened on first use: the program then runs without
// their libraries, and a TIFF job doesn't wait 50 ms for libvips to start.
struct Codec {
  // Null if the file is sound but of a kind that the next codec reads. `extra_bytes` passes on what
  // that one will need without being able to tell.
  std::unique_ptr<Reader> (*open)(const std::filesystem::path& path, double& extra_bytes);
  double (*writing_bytes)(const ImageInfo& info);
  void (*write)(const OutputFile& file, Format format, const ImageInfo& info,
                const NextRow& next_row);
};

// Decoders make up the pixels that they can't read, and only warn. Their other warnings, such as of
// stray bytes between segments, come from sound files too.
inline bool reports_damage(std::string_view warning) {
  constexpr std::array kSigns{"remature",       "bad Huffman code", "bad arithmetic code",
                              "instead of RST", "Bad code word",    "Line length mismatch"};
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return warning.find(sign) != std::string_view::npos; });
}

inline Error several_pages(const std::filesystem::path& path, int64_t pages) {
  return Error("{}: has {} pages, and flatout runs single images", path.string(), pages);
}

}  // namespace flatout::image

// What each module exports.
extern "C" [[gnu::visibility("default")]] const flatout::image::Codec* flatout_codec();
