#include "measure/input_files.h"

#include <cmath>

#include "core/npy.h"
#include "core/units.h"
#include "image/image.h"
#include "measure/shapes.h"

namespace flatout::measure {
namespace {

using graph::InputSpec;

Tensor fit_array(Tensor array, const InputSpec& input) {
  const Dims given = array.dims;
  while (array.dims.size() < input.dims.size()) array.dims.insert(array.dims.begin(), 1);
  if (input.dims.empty() && array.count() == 1) array.dims.clear();
  bool fits = input.dims.empty() || array.dims.size() == input.dims.size();
  for (size_t axis = 1; fits && axis < input.dims.size(); ++axis) {
    fits = input.dims[axis] < 0 || input.dims[axis] == array.dims[axis];
  }
  if (!fits) {
    throw Error("is {}, and input '{}' is {}", format_dims(given), input.name,
                format_dims(input.dims));
  }
  const Tensor converted = array.as(input.type);
  for (int64_t i = 0, end = is_real(input.type) ? 0 : array.count(); i < end; ++i) {
    if (converted.at(i) == array.at(i)) continue;
    throw Error("holds {}, and input '{}' is {}", array.at(i), input.name, name_of(input.type));
  }
  return converted;
}

ElementType element_type(image::SampleType type) {
  constexpr std::array kTypes{ElementType::kUint8, ElementType::kUint16, ElementType::kInt16,
                              ElementType::kFloat32};
  return kTypes.at(static_cast<size_t>(type));
}

// Rows x columns x bands, from 0 to 1. Each pixel is the mean of those that it covers.
Tensor resampled(image::Reader& reader, Size size) {
  const image::ImageInfo& info = reader.info();
  const ElementType type = element_type(info.type);
  const double full_scale =
      is_real(type) ? 1 : std::exp2(8 * size_of(type) - (type == ElementType::kInt16 ? 1 : 0)) - 1;
  const Tensor row = Tensor::zeros(type, {info.size[kX], info.bands});
  Tensor result = Tensor::zeros(ElementType::kFloat32, {size[kY], size[kX], info.bands});
  const auto covered = [&](Axis axis, int64_t at) {
    const Range range = Range{0, info.size[axis]}.piece(at, size[axis]);
    return Range{range.begin, std::max(range.end, range.begin + 1)};
  };
  for (int64_t y = 0, rows_read = 0; y < size[kY]; ++y) {
    const Range rows = covered(kY, y);
    for (int64_t from_y = rows.begin; from_y < rows.end; ++from_y) {
      for (; rows_read <= from_y; ++rows_read)
        reader.read({rows_read, rows_read + 1}, row.data.get());
      for (int64_t x = 0; x < size[kX]; ++x) {
        const Range columns = covered(kX, x);
        const double weight = 1 / full_scale / static_cast<double>(rows.size() * columns.size());
        float* pixel = result.floats() + (y * size[kX] + x) * info.bands;
        for (int64_t i = columns.begin * info.bands; i < columns.end * info.bands; ++i) {
          pixel[i % info.bands] += static_cast<float>(weight * row.at(i));
        }
      }
    }
  }
  return result;
}

// An image's value from 0 to 1, as an input of that type takes it.
double as_level(double value, ElementType type) {
  if (is_real(type)) return value;
  return 255 * value - (type == ElementType::kInt8 ? 128 : 0);
}

// Colour becomes luma for one channel, and grey fills several.
double channel_of(const float* pixel, const image::ImageInfo& info, int64_t channels,
                  int64_t channel) {
  const int64_t colours = info.colour_bands();
  if (channels == 1 && colours == 3) return 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2];
  return pixel[channels > info.bands || (colours == 1 && channels != info.bands) ? 0 : channel];
}

Tensor fit_image(const std::filesystem::path& path, const InputSpec& input, Dims dims) {
  constexpr double kMostValues = 1 << 28;
  const auto reader = image::open_image(path);
  const image::ImageInfo& info = reader->info();
  const auto axes = image_axes(input);
  if (!axes) {
    throw Error("{}: is an image, and input '{}' is {}", path.string(), input.name,
                format_dims(input.dims));
  }
  if (dims.size() == 4) dims[0] = 1;
  for (const Axis axis : kAxes) {
    if (dims[axes->size[axis]] < 0) dims[axes->size[axis]] = info.size[axis];
  }
  if (axes->channels && dims[*axes->channels] < 0) dims[*axes->channels] = info.colour_bands();
  const int64_t channels = axes->channels ? dims[*axes->channels] : 1;
  const int64_t colours = info.colour_bands();
  if (channels != info.bands && channels != colours && channels != 1 && colours != 1) {
    throw Error("{}: has {}, and input '{}' takes {}", path.string(), counted(colours, "band"),
                input.name, counted(channels, "channel"));
  }
  if (count_of(dims) > kMostValues) {
    throw Error("{}: is too large for one call; --image gives a size to reduce it to",
                path.string());
  }

  const Size size{dims[axes->size[kY]], dims[axes->size[kX]]};
  const Tensor pixels = resampled(*reader, size);
  const bool channels_last = axes->channels == dims.size() - 1;
  Tensor tensor = Tensor::zeros(input.type, dims);
  for (int64_t i = 0, count = size[kY] * size[kX]; i < count; ++i) {
    const float* pixel = pixels.floats() + i * info.bands;
    for (int64_t c = 0; c < channels; ++c) {
      const double value = channel_of(pixel, info, channels, c);
      tensor.set(channels_last ? i * channels + c : c * count + i, as_level(value, input.type));
    }
  }
  return tensor;
}

}  // namespace

Tensor read_input_file(const std::filesystem::path& path, const InputSpec& input,
                       const Dims& dims) {
  const File file = File::open_input(path);
  if (file.read_at(0, 2) == "PK") {
    throw Error("{}: is an archive; save each array with numpy.save", path.string());
  }
  if (!is_npy(file)) return fit_image(path, input, dims);
  try {
    return fit_array(read_npy(file), input);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace flatout::measure
