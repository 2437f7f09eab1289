#include "pipeline/input_rows.h"

#include "pipeline/samples.h"

namespace flatout::pipeline {

InputRows::InputRows(image::Reader& reader, const Bands& bands, std::filesystem::path path,
                     const std::stop_token& stop)
    : reader_(reader),
      bands_(bands),
      path_(std::move(path)),
      strips_(reader.info()),
      thread_(stop) {
  thread_.start([this] { decode(); });
}

void InputRows::decode() {
  for (Range rows; rows.end < info().size[kY];) {
    {
      const auto lock = thread_.wait([&] { return has_room(); });
      rows = strips_.extend();
    }
    reader_.read(rows, strips_.row(rows.begin));
    if (info().type == image::SampleType::kFloat32) refuse_non_finite(rows);
    thread_.update([&] {
      decoded_end_ = rows.end;
      return true;
    });
  }
}

// A convolution would spread one such value over its whole reach, and each engine differently.
void InputRows::refuse_non_finite(Range rows) const {
  const std::span samples(reinterpret_cast<const float*>(strips_.row(rows.begin)),
                          rows.size() * info().size[kX] * info().bands);
  const auto bad = std::ranges::find_if(samples, [](float value) { return !std::isfinite(value); });
  if (bad == samples.end()) return;
  const auto [y, x] = std::div((bad - samples.begin()) / info().bands, info().size[kX]);
  throw Error("{}: the pixel at x={}, y={} is {}, not a finite number", path_.string(), x,
              rows.begin + y, std::isnan(*bad) ? "NaN" : "infinite");
}

void InputRows::await(int64_t row_end) {
  row_end = std::clamp<int64_t>(row_end, 1, info().size[kY]);
  thread_.update([&] {
    wanted_end_ = std::max(wanted_end_, row_end);
    return has_room();
  });
  thread_.wait([&] { return decoded_end_ >= row_end; });
}

void InputRows::release_above(int64_t y) {
  thread_.update([&] {
    // The last row stands for all those below the image.
    strips_.release_above(std::min({y, decoded_end_, info().size[kY] - 1}));
    return false;
  });
}

void InputRows::read(int64_t y, Range columns, Samples to) const {
  const auto [height, width] = info().size;
  const int64_t bands = info().bands;
  with_sample_type(info().type, [&, height = height, width = width]<class Sample>(Sample) {
    const auto* row =
        reinterpret_cast<const Sample*>(strips_.row(std::clamp<int64_t>(y, 0, height - 1)));
    for (size_t channel = 0; channel < to.channels.size(); ++channel) {
      const Sample* band = row + (bands_.repeats_grey() ? 0 : channel);
      float* values = to.channels[channel];
      for (int64_t i = 0; i < columns.size(); ++i) {
        values[i * to.stride] =
            to_value(band[std::clamp<int64_t>(columns.begin + i, 0, width - 1) * bands]);
      }
    }
  });
}

float InputRows::alpha(int64_t y, int64_t x) const {
  float value = 0;
  with_sample_type(info().type, [&]<class Sample>(Sample) {
    value = to_value(reinterpret_cast<const Sample*>(strips_.row(y))[(x + 1) * info().bands - 1]);
  });
  return value;
}

}  // namespace flatout::pipeline
