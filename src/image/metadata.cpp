#include "image/metadata.h"

#include <cmath>

namespace flatout::image {
namespace {

// Whether raster coordinates count from the first pixel's centre rather than its corner.
bool counts_from_centre(const std::vector<uint16_t>& keys) {
  constexpr uint16_t kRasterType = 1025;
  constexpr uint16_t kPixelIsPoint = 2;
  for (size_t i = 4; i + 3 < keys.size(); i += 4) {
    if (keys[i] == kRasterType) return keys[i + 3] == kPixelIsPoint;
  }
  return false;
}

// `column` is that of the axis in GeoTIFF's lists. Old coordinate = new / scale + shift.
void reframe_axis(Georeference& geo, size_t column, double shift, double scale) {
  if (geo.pixel_scale.size() > column) geo.pixel_scale[column] /= scale;
  for (size_t i = 0; i + 5 < geo.tie_points.size(); i += 6) {
    std::vector<double>& points = geo.tie_points;
    if (points.size() == 6 && geo.pixel_scale.size() > 1) {
      // Many programs read a lone tie point as the image's corner.
      points[3 + column] +=
          (column == 0 ? 1 : -1) * (shift - points[column]) * scale * geo.pixel_scale[column];
      points[column] = 0;
    } else {
      points[i + column] = (points[i + column] - shift) * scale;
    }
  }
  for (size_t row = 0; row + 3 < geo.transformation.size(); row += 4) {
    geo.transformation[row + 3] += geo.transformation[row + column] * shift;
    geo.transformation[row + column] /= scale;
  }
}

}  // namespace

void Metadata::reframe(Size origin, PerAxis<double> scale) {
  for (const Axis axis : kAxes) {
    if (pixels_per_inch) (*pixels_per_inch)[axis] *= scale[axis];
    if (!georeference) continue;
    const double half = counts_from_centre(georeference->keys) ? 0.5 : 0;
    reframe_axis(*georeference, axis == kX ? 0 : 1,
                 static_cast<double>(origin[axis]) + half / scale[axis] - half, scale[axis]);
  }
}

PerAxis<double> scale_between(Size from, Size to) {
  PerAxis<double> scale{};
  for (const Axis axis : kAxes) {
    scale[axis] = static_cast<double>(to[axis]) / static_cast<double>(from[axis]);
    const double divisor = std::round(1 / scale[axis]);
    if (divisor > 1 &&
        std::abs(static_cast<double>(from[axis]) / divisor - static_cast<double>(to[axis])) < 1)
      scale[axis] = 1 / divisor;
  }
  return scale;
}

}  // namespace flatout::image
