#pragma once

#include "image/image.h"

namespace flatout::image {

// The largest width or height, which is libvips' too, and the most bands.
inline constexpr int64_t kMaxSide = 10'000'000;
inline constexpr int64_t kMaxBands = 4096;

// What the TIFF module has found out about a file that it leaves to libvips.
struct Handover {
  bool is_slide = false;
  double extra_bytes = 0;
  int directory = 0;
  int subdirectory = -1;
  std::vector<Page> pages;
  ChannelPages channel_pages;
  std::vector<std::string> notes;
  std::optional<Metadata> metadata;
};

// A module of readers and writers. Each is opened on first use: the program then runs without
// their libraries, and a TIFF job doesn't wait 50 ms for libvips to start.
struct Codec {
  // Gives null if the file is sound but of a kind that the next codec reads.
  std::unique_ptr<Reader> (*open)(const std::filesystem::path& path, const Selection& selection,
                                  Handover& handover);
  double (*writing_bytes)(const ImageInfo& info, const Encoding& encoding);
  std::unique_ptr<Writer> (*open_writer)(const OutputFile& file, const Encoding& encoding);
};

// By a file's first 12 bytes.
std::optional<Format> format_of_content(std::string_view start);
std::string_view name_of(Format format);
Error camera_raw(const std::filesystem::path& path);
Error damaged(const std::filesystem::path& path, std::string_view format, std::string_view cause);
// Throws Error unless the level is one of them.
void require_level(const Selection& selection, int64_t levels, const std::filesystem::path& path);

// Decoders make up the pixels that they can't read, and only warn. Their other warnings, such as of
// stray bytes between segments, come from sound files too.
inline bool reports_damage(std::string_view warning) {
  constexpr std::array kSigns{"remature",       "bad Huffman code", "bad arithmetic code",
                              "instead of RST", "Bad code word",    "Line length mismatch"};
  return std::ranges::any_of(kSigns, [&](const char* sign) { return warning.contains(sign); });
}

}  // namespace flatout::image

// What each module exports.
extern "C" [[gnu::visibility("default")]] const flatout::image::Codec* flatout_codec();
