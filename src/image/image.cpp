#include "image/image.h"

#include "core/shared_library.h"
#include "core/units.h"
#include "image/codec.h"

namespace flatout::image {
namespace {

namespace fs = std::filesystem;

const Codec& load_codec(const std::string& name) {
  try {
    return *SharedLibrary("flatout_" + name + ".so")
                .get<decltype(flatout_codec)>("flatout_codec")();
  } catch (const Error& error) {
    throw Error("image files need lib{}, which did not load: {}", name, error.what());
  }
}

const Codec& codec_for(Format format) {
  return load_codec(format == Format::kTiff ? "tiff" : "vips");
}

}  // namespace

std::unique_ptr<Reader> open_image(const fs::path& path) {
  const std::string start = File::open_input(path).read_at(0, 2);
  std::unique_ptr<Reader> reader;
  double extra_bytes = 0;
  if (start == "II" || start == "MM") reader = load_codec("tiff").open(path, extra_bytes);
  if (!reader) reader = load_codec("vips").open(path, extra_bytes);
  const ImageInfo& info = reader->info();
  if (std::max(info.size[kY], info.size[kX]) > kMaxSide || info.bands > kMaxBands) {
    throw Error("{}: is {} with {}; the limits are {} pixels a side and {} bands", path.string(),
                format_size(info.size), counted(info.bands, "band"), kMaxSide, kMaxBands);
  }
  return reader;
}

Format format_for(const fs::path& path) {
  const std::string suffix = lower_case(path.extension().string());
  if (suffix == ".tif" || suffix == ".tiff") return Format::kTiff;
  if (suffix == ".png") return Format::kPng;
  if (suffix == ".jpg" || suffix == ".jpeg") return Format::kJpeg;
  throw UsageError("{}: the output's name must end in .tif, .png or .jpg", path.string());
}

ImageInfo storable(ImageInfo wanted, Format format, const fs::path& path) {
  const int64_t longer_side = std::max(wanted.size[kY], wanted.size[kX]);
  if (longer_side > kMaxSide) {
    throw Error("{}: would be {}; the limit is {} pixels a side", path.string(),
                format_size(wanted.size), kMaxSide);
  }
  if (format == Format::kTiff) return wanted;
  const bool is_jpeg = format == Format::kJpeg;
  const auto refuse = [&](const std::string& what) {
    throw Error("{}: {} cannot hold {}; write a .tif", path.string(), is_jpeg ? "JPEG" : "PNG",
                what);
  };
  if (wanted.colour_bands() != 1 && wanted.colour_bands() != 3) {
    refuse(counted(wanted.colour_bands(), "band"));
  }
  if (wanted.type == SampleType::kInt16) refuse("negative values");
  if (is_jpeg && wanted.has_alpha) refuse("the image's transparency");
  // libpng's limit is its default one, which libvips keeps in some versions.
  const int64_t largest = is_jpeg ? 65500 : 1'000'000;
  if (longer_side > largest) {
    refuse(fmt::format("{} pixels ({} a side at most)", format_size(wanted.size), largest));
  }
  if (wanted.type == SampleType::kFloat32) wanted.type = SampleType::kUint16;
  if (is_jpeg) wanted.type = SampleType::kUint8;
  return wanted;
}

double writing_bytes(const ImageInfo& info, Format format) {
  return codec_for(format).writing_bytes(info);
}

void write_image(const OutputFile& file, Format format, const ImageInfo& info,
                 const NextRow& next_row) {
  codec_for(format).write(file, format, info, next_row);
}

}  // namespace flatout::image
