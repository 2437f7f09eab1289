#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/range.h"

namespace flatout::image {

inline constexpr double kMicronsPerInch = 25400;

// GeoTIFF's tags, as they are in the file.
struct Georeference {
  std::vector<double> pixel_scale;
  std::vector<double> tie_points;
  std::vector<double> transformation;
  std::vector<uint16_t> keys;
  std::vector<double> key_numbers;
  std::string key_texts;
};

struct Metadata {
  std::optional<PerAxis<double>> pixels_per_inch;
  std::string icc_profile;
  std::string exif;  // As in a JPEG: "Exif", two zeros, and a TIFF structure.
  std::string xmp;

  // Only TIFF keeps these.
  std::optional<Georeference> georeference;
  std::optional<double> nodata;
  std::string ome_xml;
  std::string imagej_text;  // A stack's axes and units. True while the pages stay as they are.
  std::string gdal_xml;     // The bands' names and scales. True while the bands stay as they are.

  // For the image that starts at `origin` of this one, enlarged by `scale`. It stays the same size
  // in print, and at the same place on the ground.
  void reframe(Size origin, PerAxis<double> scale);
};

// The scale between two sizes of one image, where a reduced one has been rounded.
PerAxis<double> scale_between(Size from, Size to);

}  // namespace flatout::image
