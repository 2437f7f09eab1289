#include "image/tiff/tags.h"

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>

namespace flatout::image::tiff {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kMostTags = 1024;
constexpr uint64_t kMostBytes = 16 << 20;
constexpr std::string_view kBlobStart{"Exif\0\0", 6};

uint64_t number_in(std::string bytes, bool is_swapped) {
  if (is_swapped) std::ranges::reverse(bytes);
  uint64_t number = 0;
  std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof(number)));
  return number;
}

std::string bytes_of(uint64_t number, size_t width) {
  return {reinterpret_cast<const char*>(&number), width};
}

void swap_values(Tag& tag) {
  const bool is_fraction = tag.type == TIFF_RATIONAL || tag.type == TIFF_SRATIONAL;
  const auto width = static_cast<int64_t>(tag.bytes.size() / tag.count / (is_fraction ? 2 : 1));
  for (auto at = tag.bytes.begin(); at != tag.bytes.end(); at += width)
    std::reverse(at, at + width);
}

bool is_pointer(uint16_t id) { return id == TIFFTAG_EXIFIFD || id == TIFFTAG_GPSIFD; }

bool is_about_origin(uint16_t id) {
  constexpr std::array kTexts{TIFFTAG_MAKE, TIFFTAG_MODEL, TIFFTAG_DATETIME, TIFFTAG_ARTIST,
                              TIFFTAG_COPYRIGHT};
  return is_pointer(id) || std::ranges::count(kTexts, id) > 0;
}

// The first two hold places in the old file.
bool survives(uint16_t id) {
  constexpr std::array kOutdated{EXIFTAG_MAKERNOTE, TIFFTAG_INTEROPERABILITYIFD,
                                 EXIFTAG_PIXELXDIMENSION, EXIFTAG_PIXELYDIMENSION};
  return std::ranges::count(kOutdated, id) == 0;
}

}  // namespace

Tags read_tags(const ReadAt& read, uint64_t offset, bool (*is_wanted)(uint16_t)) {
  const bool is_swapped = read(0, 2) == "MM";
  const auto at = [&](uint64_t place, uint64_t count) {
    return place > INT64_MAX / 2 ? ""
                                 : read(static_cast<int64_t>(place), static_cast<int64_t>(count));
  };
  const bool is_big = number_in(at(2, 2), is_swapped) == TIFF_VERSION_BIG;
  const size_t word = is_big ? 8 : 4;
  const size_t entry_bytes = 4 + 2 * word;
  if (offset == 0) offset = number_in(at(word, word), is_swapped);
  const uint64_t count = std::min(kMostTags, number_in(at(offset, is_big ? 8 : 2), is_swapped));
  const std::string entries = at(offset + (is_big ? 8 : 2), count * entry_bytes);
  Tags tags;
  uint64_t room = kMostBytes;
  for (size_t start = 0; start + entry_bytes <= entries.size(); start += entry_bytes) {
    const auto field = [&](size_t place, size_t width) {
      return number_in(entries.substr(start + place, width), is_swapped);
    };
    const auto id = static_cast<uint16_t>(field(0, 2));
    Tag tag{static_cast<uint16_t>(field(2, 2)), field(4, word), ""};
    if (!is_wanted(id) || tag.type > TIFF_IFD8 || tag.count > kMostBytes) continue;
    const uint64_t size = tag.count * TIFFDataWidth(static_cast<TIFFDataType>(tag.type));
    if (size == 0 || size > room) continue;
    room -= size;
    tag.bytes =
        size <= word ? entries.substr(start + 4 + word, size) : at(field(4 + word, word), size);
    if (tag.bytes.size() != size) continue;
    if (is_swapped) swap_values(tag);
    tags[id] = std::move(tag);
  }
  return tags;
}

std::string write_tags(const Tags& tags, uint64_t offset, bool is_big) {
  const size_t word = is_big ? 8 : 4;
  std::string directory = bytes_of(tags.size(), is_big ? 8 : 2);
  const uint64_t values_offset = offset + directory.size() + tags.size() * (4 + 2 * word) + word;
  std::string values;
  for (const auto& [id, tag] : tags) {
    std::string field = tag.bytes;
    if (field.size() > word) {
      field = bytes_of(values_offset + values.size(), word);
      values.append(tag.bytes).append(tag.bytes.size() % 2, '\0');
    }
    field.resize(word);
    directory.append(bytes_of(id, 2))
        .append(bytes_of(tag.type, 2))
        .append(bytes_of(tag.count, word))
        .append(field);
  }
  return directory + bytes_of(0, word) + values;
}

Exif read_exif(const ReadAt& read, uint64_t offset) {
  Exif exif;
  for (const auto& [id, tag] : read_tags(read, offset, is_about_origin)) {
    if (tag.type == TIFF_ASCII && !is_pointer(id)) exif.texts[id] = tag;
    const uint64_t place = is_pointer(id) ? number_in(tag.bytes, false) : 0;
    if (Tags tags = place == 0 ? Tags{} : read_tags(read, place, survives); !tags.empty())
      exif.directories[id] = std::move(tags);
  }
  return exif;
}

Exif from_blob(const std::string& blob) {
  return read_exif(
      [&](int64_t offset, int64_t count) {
        return blob.substr(std::min(blob.size(), kBlobStart.size() + offset), count);
      },
      0);
}

std::string to_blob(const Exif& exif) {
  constexpr size_t kHeaderBytes = 8;
  Tags main = exif.texts;
  for (const auto& [id, tags] : exif.directories) main[id] = {TIFF_LONG, 1, bytes_of(0, 4)};
  if (main.empty()) return "";
  const size_t start = kHeaderBytes + write_tags(main, kHeaderBytes, false).size();
  std::string rest;
  for (const auto& [id, tags] : exif.directories) {
    main[id].bytes = bytes_of(start + rest.size(), 4);
    rest += write_tags(tags, start + rest.size(), false);
  }
  return std::string(kBlobStart)
             .append("II")
             .append(bytes_of(TIFF_VERSION_CLASSIC, 2))
             .append(bytes_of(kHeaderBytes, 4)) +
         write_tags(main, kHeaderBytes, false) + rest;
}

}  // namespace flatout::image::tiff
