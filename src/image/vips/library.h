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
// The latest of libvips' warnings on this thread that reported damage, which this clears. Empty if
// there was none.
std::string take_damage_warning();

std::unique_ptr<Reader> open(const std::filesystem::path& path, const Selection& selection,
                             Handover& handover);
double encoding_bytes(const ImageInfo& info, const Encoding& encoding);
std::unique_ptr<Writer> make_writer(const OutputFile& file, const Encoding& encoding);

}  // namespace flatout::image::vips
