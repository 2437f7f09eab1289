#include "image/tiff/pages.h"

#include "core/units.h"
#include "image/tiff/metadata.h"
#include "image/tiff/survey.h"

namespace flatout::image::tiff {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostPages = 65535;

// A volume, or a large ImageJ stack, has one directory for all its images.
int64_t images_in_directory(const Handle& file) {
  return imagej_count(file.text(TIFFTAG_IMAGEDESCRIPTION), "images",
                      file.tag<uint32_t>(TIFFTAG_IMAGEDEPTH));
}

enum class Role : uint8_t { kPage, kLevel, kMask };

Role declared_role(const Handle& file) {
  const auto kind = file.tag<uint32_t>(TIFFTAG_SUBFILETYPE);
  if ((kind & FILETYPE_MASK) != 0) return Role::kMask;
  return (kind & FILETYPE_REDUCEDIMAGE) != 0 ? Role::kLevel : Role::kPage;
}

// Moves to the next directory, if there is one. Some pyramids don't mark their levels.
std::optional<Role> advance(const Handle& file) {
  if (TIFFLastDirectory(file.get()) != 0) return std::nullopt;
  const auto tiled_size = [&] { return TIFFIsTiled(file.get()) == 0 ? Size{} : size_of(file); };
  const Size before = tiled_size();
  if (TIFFReadDirectory(file.get()) == 0) file.check(false);
  const Size size = tiled_size();
  const bool is_reduced = size[kY] > 0 && std::ranges::any_of(std::array{2, 4}, [&](int64_t by) {
                            return before[kY] > size[kY] &&
                                   std::abs(before[kY] - by * size[kY]) < by &&
                                   std::abs(before[kX] - by * size[kX]) < by;
                          });
  return declared_role(file) == Role::kPage && is_reduced ? Role::kLevel : declared_role(file);
}

}  // namespace

std::vector<Page> find_pages(const File& input, const fs::path& path) {
  const Handle file(input.descriptor(), path, "rmO");
  const uint8_t* version = nullptr;
  if (TIFFGetField(file.get(), TIFFTAG_DNGVERSION, &version) != 0 || input.read_at(8, 2) == "CR")
    throw camera_raw(path);
  if (declared_role(file) != Role::kPage) {
    throw Error(
        "{}: starts with a thumbnail, as camera RAW files do; export the image as a plain TIFF",
        path.string());
  }
  const int64_t declared = images_in_directory(file);
  std::vector<Page> pages{{}};
  for (int directory = 1; const auto role = advance(file); ++directory) {
    if (role == Role::kPage) pages.push_back({TIFFCurrentDirOffset(file.get()), directory});
    if (pages.size() > kMostPages)
      throw Error("{}: has more than {} pages", path.string(), kMostPages);
  }
  if (declared > std::ssize(pages)) {
    throw Error(
        "{}: has {} pages in one directory, as a volume or a very large ImageJ stack does; save it "
        "as an OME-TIFF",
        path.string(), declared);
  }
  return pages.size() > 1 ? pages : std::vector<Page>{};
}

std::vector<Level> find_levels(const File& input, const fs::path& path, Page page) {
  const Handle file(input.descriptor(), path, "rmO", page.offset);
  std::vector<Level> levels{{page.offset, page.directory}};
  uint16_t count = 0;
  const uint64_t* offsets = nullptr;
  TIFFGetField(file.get(), TIFFTAG_SUBIFD, &count, &offsets);
  for (int i = 0; i < count; ++i) levels.push_back({offsets[i], page.directory, i});
  for (int directory = page.directory + 1; count == 0; ++directory) {
    const Role role = advance(file).value_or(Role::kPage);
    if (role == Role::kPage) break;
    if (role == Role::kLevel) levels.push_back({TIFFCurrentDirOffset(file.get()), directory});
  }
  return levels;
}

bool is_slide(const Handle& file) {
  const std::string_view description = file.text(TIFFTAG_IMAGEDESCRIPTION);
  const std::string_view software = file.text(TIFFTAG_SOFTWARE);
  return TIFFIsTiled(file.get()) != 0 &&
         (description.starts_with("Aperio") ||
          contains(description, "leica-microsystems.com/scn") || software.starts_with("Philips") ||
          software.starts_with("MedScan"));
}

}  // namespace flatout::image::tiff
