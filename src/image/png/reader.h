#pragma once

#include "image/codec.h"

namespace flatout::image::png {

inline constexpr double kMetresPerInch = 0.0254;
inline constexpr std::string_view kXmpKey = "XML:com.adobe.xmp";

// Leaves to libvips what cannot be streamed as it lies: an interlaced file, or one whose EXIF may
// turn it.
std::unique_ptr<Reader> open(const std::filesystem::path& path, const Selection& selection,
                             Handover& handover);

}  // namespace flatout::image::png
