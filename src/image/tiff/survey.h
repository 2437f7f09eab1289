#pragma once

#include "image/tiff/handle.h"

// What kind of TIFF a file is, from its tags alone.
namespace flatout::image::tiff {

// Throws Error if the file is cut short: now, rather than after hours of work.
int64_t largest_stored_piece(const Handle& file, const File& input,
                             const std::filesystem::path& path);

Size size_of(const Handle& file);
// The rows and columns of a tile, or of a strip.
Size piece_size(const Handle& file);

// As against a palette, an inversion, a conversion of colour or premultiplied alpha.
bool keeps_its_values(const Handle& file);
// Set if libtiff decodes the samples to plain numbers, the right way up.
std::optional<SampleType> plain_type(const Handle& file);

// Throws Error unless the file is of a kind that libvips is known to read right.
void require_fit_for_vips(const Handle& file, const std::filesystem::path& path);

bool has_alpha(const Handle& file);
bool has_separate_planes(const Handle& file);

}  // namespace flatout::image::tiff
