#include "image/image.h"

#include <map>
#include <mutex>

#include "core/shared_library.h"
#include "core/units.h"
#include "image/codec.h"

namespace flatout::image {
namespace {

namespace fs = std::filesystem;

// Each is opened once, when it is first needed.
const Codec& load_codec(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, const Codec*> opened;
  const std::scoped_lock lock(mutex);
  const Codec*& codec = opened[name];
  if (codec != nullptr) return *codec;
  try {
    codec =
        SharedLibrary("flatout_" + name + ".so").get<decltype(flatout_codec)>("flatout_codec")();
    return *codec;
  } catch (const Error& error) {
    const std::map<std::string, std::string> packages{
        {"png", "libpng16-16, libisal2 and libexif12"},
        {"tiff", "libtiff6"},
        {"vips", "libvips42"}};
    throw Error(
        "this image file needs a library that did not load: {}; on Debian or Ubuntu, install {}",
        error.what(), packages.at(name));
  }
}

const Codec& codec_for(Format format) {
  if (format == Format::kPng) return load_codec("png");
  return load_codec(format == Format::kTiff ? "tiff" : "vips");
}

bool has_suffix(const fs::path& path, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::count(suffixes, lower_case(path.extension().string())) > 0;
}

// Many are TIFFs, whose first image is a preview.
bool is_camera_raw(const fs::path& path) {
  return has_suffix(path, {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw",
                           ".orf", ".pef", ".raf", ".rw2", ".srw", ".x3f"});
}

bool is_slide(const fs::path& path) {
  return has_suffix(path, {".bif", ".mrxs", ".ndpi", ".scn", ".svs", ".svslide", ".vms", ".vmu"});
}

int64_t longest_side(Format format) {
  // libpng's limit is its default one, which libvips keeps in some versions.
  return std::array<int64_t, 6>{
      kMaxSide, 1'000'000, 65500, 16383, 16384, 16384}[static_cast<size_t>(format)];
}

// `verb` is "is" or "would be".
void require_within_limits(const ImageInfo& info, const fs::path& path, std::string_view verb) {
  if (std::ranges::max(info.size) <= kMaxSide && info.bands <= kMaxBands) return;
  throw Error("{}: {} {} with {}; the limits are {} pixels a side and {} bands", path.string(),
              verb, format_size(info.size), counted(info.bands, "band"), kMaxSide, kMaxBands);
}

// Several pages of one size and type, as the bands of one image.
class JoinedReader : public Reader {
 public:
  JoinedReader(const fs::path& path, Selection selection) {
    std::vector<Page> pages = std::exchange(selection.further_bands, {});
    pages.insert(pages.begin(), selection.page.value());
    for (const Page page : pages) {
      selection.page = page;
      const Reader& part = *parts_.emplace_back(open_image(path, selection));
      if (parts_.size() == 1) info_ = part.info();
      if (part.info().size != info_.size || part.info().type != info_.type || part.info().bands > 1)
        throw Error("{}: its channels' pages are not alike", path.string());
      working_bytes_ += part.working_bytes();
    }
    info_.bands = std::ssize(parts_);
    info_.metadata.imagej_text.clear();
  }

  void read(Range rows, std::byte* to) override {
    const int64_t bytes = sample_bytes(info_.type);
    std::vector<std::byte> plane(rows.size() * info_.size[kX] * bytes);
    for (int64_t band = 0; band < info_.bands; ++band) {
      parts_[band]->read(rows, plane.data());
      for (int64_t at = 0; at < std::ssize(plane); at += bytes)
        std::copy_n(&plane[at], bytes, to + at * info_.bands + band * bytes);
    }
  }

 private:
  std::vector<std::unique_ptr<Reader>> parts_;
};

}  // namespace

bool is_image_file(const fs::path& path) {
  // macOS leaves such a file beside each that it copies to a stick or into an archive.
  if (path.filename().string().starts_with("._")) return false;
  const bool is_unread = has_suffix(path, {".bmp", ".dcm", ".exr", ".gif", ".j2k", ".jp2", ".jxl",
                                           ".pgm", ".ppm", ".psd", ".tga"});
  if (find_format(path) || is_slide(path) || is_camera_raw(path) || is_unread) return true;
  try {
    return format_of_content(File::open_input(path).read_at(0, 12)).has_value();
  } catch (const Error&) {
    return false;
  }
}

std::unique_ptr<Reader> open_image(const fs::path& path, const Selection& selection) {
  if (!selection.further_bands.empty()) return std::make_unique<JoinedReader>(path, selection);
  const auto format = format_of_content(File::open_input(path).read_at(0, 12));
  if (is_camera_raw(path)) throw camera_raw(path);
  std::unique_ptr<Reader> reader;
  Handover handover{.is_slide = is_slide(path)};
  if ((format == Format::kTiff || format == Format::kPng) && !handover.is_slide)
    reader = codec_for(*format).open(path, selection, handover);
  if (!reader) reader = load_codec("vips").open(path, selection, handover);
  reader->pages_ = std::move(handover.pages);
  reader->channel_pages_ = handover.channel_pages;
  std::ranges::copy(handover.notes, std::back_inserter(reader->notes_));
  require_within_limits(reader->info(), path, "is");
  return reader;
}

std::optional<Format> find_format(const fs::path& path) {
  if (has_suffix(path, {".tif", ".tiff"})) return Format::kTiff;
  if (has_suffix(path, {".png"})) return Format::kPng;
  if (has_suffix(path, {".jpg", ".jpeg"})) return Format::kJpeg;
  if (has_suffix(path, {".webp"})) return Format::kWebp;
  if (has_suffix(path, {".avif"})) return Format::kAvif;
  return has_suffix(path, {".heic", ".heif"}) ? std::optional(Format::kHeic) : std::nullopt;
}

Format format_for(const fs::path& path) {
  if (const auto format = find_format(path)) return *format;
  throw UsageError("{}: the output's name must end in .tif, .png, .jpg, .webp, .avif or .heic",
                   path.string());
}

ImageInfo storable(ImageInfo wanted, const Encoding& encoding, bool must_keep_depth,
                   const fs::path& path) {
  require_within_limits(wanted, path, "would be");
  const bool is_tiff = encoding.format == Format::kTiff;
  if (is_tiff && encoding.compression != "jpeg") return wanted;
  if (is_tiff && !encoding.has_tiles() && wanted.size[kX] > longest_side(Format::kJpeg)) {
    throw Error("{}: JPEG strips cannot be {} pixels wide ({} at most); add --tiled", path.string(),
                wanted.size[kX], longest_side(Format::kJpeg));
  }
  const Format format = is_tiff ? Format::kJpeg : encoding.format;
  const auto require = [&](bool holds, const std::string& what) {
    if (!holds)
      throw Error("{}: {} cannot hold {}; {}", path.string(), name_of(format), what,
                  is_tiff ? "choose another --compression" : "write a .tif");
  };
  require(is_tiff || encoding.pages == 1, counted(encoding.pages, "page"));
  require(wanted.colour_bands() == 1 || wanted.colour_bands() == 3,
          counted(wanted.colour_bands(), "band"));
  require(wanted.type != SampleType::kInt16, "negative values");
  require(format != Format::kJpeg || !wanted.has_alpha, "the image's transparency");
  require(!wanted.holds_labels || format == Format::kPng ||
              (format == Format::kWebp && !encoding.quality),
          "labels exactly");
  require(
      is_tiff || std::ranges::max(wanted.size) <= longest_side(format),
      fmt::format("{} pixels ({} a side at most)", format_size(wanted.size), longest_side(format)));
  const SampleType deepest = format == Format::kPng ? SampleType::kUint16 : SampleType::kUint8;
  require(wanted.type <= deepest || (!must_keep_depth && !wanted.holds_labels),
          fmt::format("{} bits a sample", 8 * sample_bytes(wanted.type)));
  wanted.type = std::min(wanted.type, deepest);
  return wanted;
}

double writing_bytes(const ImageInfo& info, const Encoding& encoding) {
  return codec_for(encoding.format).writing_bytes(info, encoding);
}

std::unique_ptr<Writer> open_writer(const OutputFile& file, const Encoding& encoding) {
  return codec_for(encoding.format).open_writer(file, encoding);
}

}  // namespace flatout::image
