#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

// Directories of tags as plain bytes. EXIF is one in every format, and libtiff can't copy it whole.
namespace flatout::image::tiff {

struct Tag {
  uint16_t type = 0;
  uint64_t count = 0;
  std::string bytes;  // In this machine's order.

  // None unless they are of that size.
  template <class Value>
  std::vector<Value> values() const {
    std::vector<Value> all(bytes.size() == count * sizeof(Value) ? count : 0);
    if (!all.empty()) std::memcpy(all.data(), bytes.data(), bytes.size());
    return all;
  }
  std::string text() const { return bytes.substr(0, bytes.find('\0')); }
};
using Tags = std::map<uint16_t, Tag>;

// Bytes that start with a TIFF header.
using ReadAt = std::function<std::string(int64_t offset, int64_t count)>;

// Those for which `is_wanted`, of the directory at `offset` or else the first. What is damaged is
// left out.
Tags read_tags(const ReadAt& read, uint64_t offset, bool (*is_wanted)(uint16_t));
// A directory and its values, to be put at `offset`.
std::string write_tags(const Tags& tags, uint64_t offset, bool is_big);

// The tags that stay true of a new image.
struct Exif {
  Tags texts;  // Of the main directory: maker, artist and the like.
  std::map<uint16_t, Tags>
      directories;  // The camera's and the GPS's, by the tag that points to each.
};
Exif read_exif(const ReadAt& read, uint64_t offset);
Exif from_blob(const std::string& blob);
// Empty if it has no tags.
std::string to_blob(const Exif& exif);

}  // namespace flatout::image::tiff
