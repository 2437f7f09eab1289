#pragma once

#include "image/codec.h"
#include "image/tiff/handle.h"

namespace flatout::image::tiff {

// Of the handle's image, which is in `input`.
Metadata read_metadata(const Handle& file, const File& input);
// Before the image's pixels. Leaves out the OME-XML, which only a file's first image has.
void write_metadata(const Handle& file, const Metadata& metadata);

// These fill in which pages are channels. Of an OME file, only the first series is kept.
void read_ome_stack(Handover& handover);
void read_imagej_stack(Handover& handover);

// The number that ImageJ's description of an image has under `key`.
int64_t imagej_count(std::string_view description, std::string_view key, int64_t otherwise);

// The pixel size that OME-XML gives, if it does.
std::optional<PerAxis<double>> ome_pixels_per_inch(const std::string& xml);
// The image's own OME-XML, made true of it; or a new one, if it has none that is about one image.
std::string ome_xml_for(const ImageInfo& info, int64_t pages);

}  // namespace flatout::image::tiff
