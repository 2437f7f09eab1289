// What the codecs' modules share with the program.

#include "image/codec.h"

#include "core/units.h"

namespace flatout::image {

std::optional<Format> format_of_content(std::string_view start) {
  using namespace std::string_view_literals;
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(magic)) return Format::kTiff;
  }
  if (start.starts_with("\x89PNG")) return Format::kPng;
  if (start.starts_with("\xff\xd8")) return Format::kJpeg;
  if (start.size() < 12) return std::nullopt;
  if (start.starts_with("RIFF") && start.substr(8, 4) == "WEBP") return Format::kWebp;
  if (start.substr(4, 4) != "ftyp") return std::nullopt;
  if (start.substr(8, 4) == "avif") return Format::kAvif;
  constexpr std::array kBrands{"heic"sv, "heix"sv, "heim"sv, "heis"sv, "mif1"sv};
  return std::ranges::count(kBrands, start.substr(8, 4)) > 0 ? std::optional(Format::kHeic)
                                                             : std::nullopt;
}

std::string_view name_of(Format format) {
  return std::array{"TIFF", "PNG", "JPEG", "WebP", "AVIF", "HEIC"}[static_cast<size_t>(format)];
}

Error camera_raw(const std::filesystem::path& path) {
  return Error(
      "{}: is a camera RAW file; develop it into a TIFF first, such as with darktable or 'dcraw -T "
      "-6'",
      path.string());
}

Error damaged(const std::filesystem::path& path, std::string_view format, std::string_view cause) {
  return Error("{}: is a truncated or damaged {} file ({})", path.string(), format, cause);
}

void require_level(const Selection& selection, int64_t levels, const std::filesystem::path& path) {
  if (selection.level < levels) return;
  throw Error("{}: has {}, counted from 0, so there is no --level {}", path.string(),
              counted(levels, "level"), selection.level);
}

void Reader::select_region(const Selection& selection, const std::filesystem::path& path) {
  if (!selection.region) return;
  const Rect region = *selection.region;
  if (region[kY].end > info_.size[kY] || region[kX].end > info_.size[kX]) {
    throw Error("{}: is {}, and --region reaches to {}", path.string(), format_size(info_.size),
                format_size({region[kY].end, region[kX].end}));
  }
  origin_ = {region[kY].begin, region[kX].begin};
  info_.size = {region[kY].size(), region[kX].size()};
  info_.metadata.reframe(origin_, {1, 1});
}

}  // namespace flatout::image
