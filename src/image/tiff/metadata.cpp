#include "image/tiff/metadata.h"

#include <charconv>
#include <cstdlib>
#include <pugixml.hpp>
#include <sstream>

#include "core/units.h"
#include "image/tiff/tags.h"

namespace flatout::image::tiff {
namespace {

enum : uint16_t {
  kPixelScale = 33550,
  kTiePoints = 33922,
  kTransformation = 34264,
  kKeys = 34735,
  kKeyNumbers = 34736,
  kKeyTexts = 34737,
  kGdalXml = 42112,
  kNodata = 42113
};

std::string blob_of(const Handle& file, uint32_t id) {
  uint32_t size = 0;
  const char* bytes = nullptr;
  return TIFFGetField(file.get(), id, &size, &bytes) != 0 ? std::string(bytes, size) : "";
}

// They were those of other pixels.
std::string without_statistics(const std::string& gdal_xml) {
  pugi::xml_document document;
  document.load_string(gdal_xml.c_str());
  for (const pugi::xpath_node item :
       document.select_nodes("//Item[starts-with(@name, 'STATISTICS_')]"))
    item.parent().remove_child(item.node());
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration);
  return text.str();
}

bool counts_microns(std::string_view imagej_text) {
  return contains(imagej_text, "\nunit=micron") || contains(imagej_text, "\nunit=um") ||
         contains(imagej_text, "\nunit=\\u00B5m");
}

void read_geography(const ReadAt& read, uint64_t offset, Metadata& metadata) {
  Tags tags = read_tags(read, offset, [](uint16_t id) {
    return id == kPixelScale || id == kTiePoints || id == kTransformation ||
           (kKeys <= id && id <= kKeyTexts) || id == kNodata || id == kGdalXml;
  });
  const std::string nodata = tags[kNodata].text();
  char* end = nullptr;
  if (const double value = std::strtod(nodata.c_str(), &end); end != nodata.c_str())
    metadata.nodata = value;
  metadata.gdal_xml = without_statistics(tags[kGdalXml].text());
  tags.erase(kNodata);
  tags.erase(kGdalXml);
  if (tags.empty()) return;
  metadata.georeference = {
      tags[kPixelScale].values<double>(),     tags[kTiePoints].values<double>(),
      tags[kTransformation].values<double>(), tags[kKeys].values<uint16_t>(),
      tags[kKeyNumbers].values<double>(),     tags[kKeyTexts].text()};
}

// libtiff writes only tags that it has been told of.
template <class List>
void set_list(const Handle& file, uint16_t id, TIFFDataType type, const List& values) {
  if (values.empty()) return;
  const bool is_text = type == TIFF_ASCII;
  const int16_t count = is_text ? TIFF_VARIABLE : TIFF_VARIABLE2;
  const TIFFFieldInfo field{id,
                            count,
                            count,
                            type,
                            FIELD_CUSTOM,
                            1,
                            static_cast<unsigned char>(!is_text),
                            const_cast<char*>("GeoTIFF")};
  file.check(TIFFMergeFieldInfo(file.get(), &field, 1) == 0);
  is_text ? file.set(id, values.data())
          : file.set(id, static_cast<uint32_t>(values.size()), values.data());
}

}  // namespace

Metadata read_metadata(const Handle& file, const File& input) {
  const ReadAt read = [&](int64_t offset, int64_t count) { return input.read_at(offset, count); };
  const uint64_t offset = TIFFCurrentDirOffset(file.get());
  Metadata metadata{.icc_profile = blob_of(file, TIFFTAG_ICCPROFILE),
                    .exif = to_blob(read_exif(read, offset)),
                    .xmp = blob_of(file, TIFFTAG_XMLPACKET)};
  read_geography(read, offset, metadata);

  const std::string_view description = file.text(TIFFTAG_IMAGEDESCRIPTION);
  const auto unit = file.tag<uint16_t>(TIFFTAG_RESOLUTIONUNIT);
  if (description.starts_with("ImageJ=")) metadata.imagej_text = description;
  double per_inch = unit == RESUNIT_CENTIMETER ? 2.54 : 1;
  if (unit == RESUNIT_NONE) per_inch = counts_microns(metadata.imagej_text) ? kMicronsPerInch : 0;
  const PerAxis<double> resolution{per_inch * file.tag<float>(TIFFTAG_YRESOLUTION),
                                   per_inch * file.tag<float>(TIFFTAG_XRESOLUTION)};
  if (resolution[kY] > 0 && resolution[kX] > 0) metadata.pixels_per_inch = resolution;
  if (contains(description, "<OME")) {
    metadata.ome_xml = description;
    if (const auto own = ome_pixels_per_inch(metadata.ome_xml)) metadata.pixels_per_inch = own;
  }
  return metadata;
}

int64_t imagej_count(std::string_view description, std::string_view key, int64_t otherwise) {
  const std::string start = fmt::format("\n{}=", key);
  const size_t at = description.find(start);
  if (!description.starts_with("ImageJ=") || at == std::string_view::npos) return otherwise;
  description.remove_prefix(at + start.size());
  std::from_chars(description.data(), description.data() + description.size(), otherwise);
  return otherwise;
}

void read_imagej_stack(Handover& handover) {
  int64_t& channels = handover.channel_pages.count;
  channels = imagej_count(handover.metadata.value().imagej_text, "channels", channels);
}

void write_metadata(const Handle& file, const Metadata& metadata) {
  if (metadata.pixels_per_inch) {
    const bool is_in_microns = counts_microns(metadata.imagej_text);
    const double units_per_inch = is_in_microns ? kMicronsPerInch : 1;
    file.set(TIFFTAG_RESOLUTIONUNIT, is_in_microns ? RESUNIT_NONE : RESUNIT_INCH);
    file.set(TIFFTAG_YRESOLUTION, (*metadata.pixels_per_inch)[kY] / units_per_inch);
    file.set(TIFFTAG_XRESOLUTION, (*metadata.pixels_per_inch)[kX] / units_per_inch);
  }
  set_list(file, kGdalXml, TIFF_ASCII, metadata.gdal_xml);
  for (const auto& [id, blob] : {std::pair(TIFFTAG_ICCPROFILE, &metadata.icc_profile),
                                 std::pair(TIFFTAG_XMLPACKET, &metadata.xmp)}) {
    if (!blob->empty()) file.set(id, static_cast<uint32_t>(blob->size()), blob->data());
  }
  const Exif exif = from_blob(metadata.exif);
  for (const auto& [id, tag] : exif.texts) file.set(id, tag.text().c_str());
  for (const auto& directory : exif.directories) {
    file.set(directory.first, file.append([&](uint64_t offset) {
      return write_tags(directory.second, offset, TIFFIsBigTIFF(file.get()) != 0);
    }));
  }
  if (metadata.nodata) set_list(file, kNodata, TIFF_ASCII, fmt::format("{}", *metadata.nodata));
  if (!metadata.georeference) return;
  const Georeference& geo = *metadata.georeference;
  set_list(file, kPixelScale, TIFF_DOUBLE, geo.pixel_scale);
  set_list(file, kTiePoints, TIFF_DOUBLE, geo.tie_points);
  set_list(file, kTransformation, TIFF_DOUBLE, geo.transformation);
  set_list(file, kKeys, TIFF_SHORT, geo.keys);
  set_list(file, kKeyNumbers, TIFF_DOUBLE, geo.key_numbers);
  set_list(file, kKeyTexts, TIFF_ASCII, geo.key_texts);
}

}  // namespace flatout::image::tiff
