// The XML that makes a TIFF an OME-TIFF.

#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "image/tiff/metadata.h"

namespace flatout::image::tiff {
namespace {

constexpr PerAxis<const char*> kPixelSizes{"PhysicalSizeY", "PhysicalSizeX"};
constexpr PerAxis<const char*> kUnits{"PhysicalSizeYUnit", "PhysicalSizeXUnit"};

template <class Value>
void set(pugi::xml_node node, const char* name, Value value) {
  node.remove_attribute(name);
  node.append_attribute(name) = value;
}

void remove_all(pugi::xml_node parent, const char* name) {
  while (!parent.child(name).empty()) parent.remove_child(name);
}

int64_t planes_of(pugi::xml_node pixels) {
  return pixels.attribute("SizeC").as_int() /
         std::max(1, pixels.child("Channel").attribute("SamplesPerPixel").as_int());
}

std::string text_of(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

// The planes of each channel, or 0 if this doesn't describe just these pages.
int64_t channel_planes(const pugi::xml_document& document, int64_t pages) {
  const pugi::xml_node image = document.child("OME").child("Image");
  const pugi::xml_node pixels = image.child("Pixels");
  const auto size = [&](const char* name) { return int64_t{pixels.attribute(name).as_int()}; };
  const int64_t planes = planes_of(pixels);
  return image.next_sibling("Image").empty() && planes > 0 && pages % planes == 0 &&
                 pages / planes == size("SizeZ") * size("SizeT")
             ? planes
             : 0;
}

}  // namespace

void read_ome_stack(Handover& handover) {
  std::string& xml = handover.metadata.value().ome_xml;
  pugi::xml_document document;
  document.load_string(xml.c_str());
  const pugi::xml_node first = document.child("OME").child("Image");
  const pugi::xml_node pixels = first.child("Pixels");
  const int64_t channels = planes_of(pixels);
  const int slices = pixels.attribute("SizeZ").as_int();
  const int times = pixels.attribute("SizeT").as_int();
  if (channels < 1 || slices < 1 || times < 1) return;
  const double pages = static_cast<double>(channels) * slices * times;
  if (pages > static_cast<double>(handover.pages.size())) return;
  if (!first.next_sibling("Image").empty()) {
    int series = 1;
    while (document.child("OME").remove_child(first.next_sibling("Image"))) ++series;
    handover.notes.push_back(fmt::format("it holds {} series, and only the first was run", series));
    handover.pages.resize(static_cast<size_t>(pages));
    xml = text_of(document);
  }
  handover.channel_pages.count = channels;
  const std::string_view order = pixels.attribute("DimensionOrder").value();
  const std::string_view faster_axes = order.substr(0, order.find('C'));
  if (faster_axes.contains('Z')) handover.channel_pages.stride *= slices;
  if (faster_axes.contains('T')) handover.channel_pages.stride *= times;
}

std::optional<PerAxis<double>> ome_pixels_per_inch(const std::string& xml) {
  static const std::map<std::string, double> microns{{"", 1},      {"µm", 1},   {"um", 1},
                                                     {"nm", 1e-3}, {"mm", 1e3}, {"cm", 1e4},
                                                     {"m", 1e6},   {"Å", 1e-4}};
  pugi::xml_document document;
  document.load_string(xml.c_str());
  const pugi::xml_node pixels = document.child("OME").child("Image").child("Pixels");
  PerAxis<double> resolution{};
  for (const Axis axis : kAxes) {
    const auto unit = microns.find(pixels.attribute(kUnits[axis]).value());
    const double size = pixels.attribute(kPixelSizes[axis]).as_double();
    if (unit == microns.end() || !(size > 0)) return std::nullopt;
    resolution[axis] = kMicronsPerInch / (size * unit->second);
  }
  return resolution;
}

std::string ome_xml_for(const ImageInfo& info, int64_t pages) {
  pugi::xml_document document;
  document.load_string(info.metadata.ome_xml.c_str());
  int64_t planes = channel_planes(document, pages);
  if (planes == 0) {
    planes = 1;
    document.load_string(
        fmt::format(
            R"(<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">)"
            R"(<Pixels ID="Pixels:0" DimensionOrder="XYCZT" SizeZ="{}" SizeT="1"><TiffData/></Pixels></Image></OME>)",
            pages)
            .c_str());
  }
  document.child("OME").remove_attribute("UUID");
  pugi::xml_node pixels = document.child("OME").child("Image").child("Pixels");
  if (pixels.attribute("SizeC").as_llong() != planes * info.bands ||
      pixels.child("Channel").empty()) {
    remove_all(pixels, "Channel");
    for (int64_t plane = planes; plane-- > 0;) {
      const pugi::xml_node channel = pixels.prepend_child("Channel");
      set(channel, "ID", fmt::format("Channel:0:{}", plane).c_str());
      set(channel, "SamplesPerPixel", info.bands);
    }
  }
  // These name the old file.
  for (pugi::xml_node data : pixels.children("TiffData")) data.remove_child("UUID");
  for (const char* name : {"SignificantBits", "BigEndian"}) pixels.remove_attribute(name);
  set(pixels, "SizeC", planes * info.bands);
  set(pixels, "Interleaved", info.bands > 1);
  set(pixels, "Type",
      std::array{"uint8", "uint16", "int16", "float"}[static_cast<size_t>(info.type)]);
  for (const Axis axis : kAxes) {
    set(pixels, axis == kY ? "SizeY" : "SizeX", info.size[axis]);
    pixels.remove_attribute(kUnits[axis]);
    pixels.remove_attribute(kPixelSizes[axis]);
    if (const auto& resolution = info.metadata.pixels_per_inch)
      set(pixels, kPixelSizes[axis],
          fmt::format("{:.12g}", kMicronsPerInch / (*resolution)[axis]).c_str());
  }
  return text_of(document);
}

}  // namespace flatout::image::tiff
