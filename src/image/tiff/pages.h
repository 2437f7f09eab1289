#pragma once

#include "image/tiff/handle.h"

// Which of a TIFF's directories are images of their own, and which are smaller copies.
namespace flatout::image::tiff {

// None if there is just one. Throws Error if the file has images that aren't pages.
std::vector<Page> find_pages(const File& input, const std::filesystem::path& path);

struct Level {
  uint64_t offset = 0;
  int directory = 0;
  int subdirectory = -1;
};
// The page itself first.
std::vector<Level> find_levels(const File& input, const std::filesystem::path& path, Page page);

// Whether it is a scanner's file that only OpenSlide reads right.
bool is_slide(const Handle& file);

}  // namespace flatout::image::tiff
