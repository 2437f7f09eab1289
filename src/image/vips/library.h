#pragma once

#include <vips/vips.h>
// From 8.15 on, libvips defines this old name of its own as a macro.
#undef Rect

#include "image/codec.h"

namespace flatout::image::vips {

struct Unref {
  void operator()(void* object) const { g_object_unref(object); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Unref>;

// The first line of libvips' error buffer, which this clears.
std::string take_error();
// The latest of libvips' warnings that reported damage, which this clears. Empty if there was none.
std::string take_damage_warning();

std::unique_ptr<Reader> open(const std::filesystem::path& path, double& extra_bytes);
void write(const OutputFile& file, Format format, const ImageInfo& info, const NextRow& next_row);

}  // namespace flatout::image::vips
