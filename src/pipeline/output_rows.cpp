#include "pipeline/output_rows.h"

namespace flatout::pipeline {

OutputRows::OutputRows(const OutputFile& file, image::Format format, image::ImageInfo info,
                       const Bands& bands, InputRows& input, const std::stop_token& stop,
                       OnFinished on_finished)
    : info_(std::move(info)),
      bands_(bands),
      input_(input),
      on_finished_(std::move(on_finished)),
      strips_(info_),
      thread_(stop) {
  thread_.start([this, &file, format] {
    image::write_image(file, format, info_, [this] { return next_row(); });
    thread_.update([&] { return is_closed_ = true; });
  });
}

const std::byte* OutputRows::next_row() {
  thread_.update([&] {
    const Range before = strips_.held();
    strips_.release_above(encoded_end_);
    return strips_.held() != before;
  });
  const auto lock = thread_.wait([&] { return encoded_end_ < whole_end_; });
  return strips_.row(encoded_end_++);
}

void OutputRows::await(int64_t row_end) {
  if (bands_.carries_alpha()) input_.await(input_position(kY, row_end - 1) + 1);
  // A slow encoder holds the engine back, rather than the rows piling up.
  most_unfinished_rows_ = std::max(most_unfinished_rows_, row_end - whole_end_);
  const auto lock = thread_.wait([&] {
    return row_end - strips_.held().begin <= most_unfinished_rows_ + strips_.slack_rows();
  });
  while (strips_.held().end < row_end) strips_.extend();
}

void OutputRows::write(int64_t y, Range columns, Samples from) {
  with_sample_type(info_.type, [&]<class Sample>(Sample) {
    const int64_t bands = info_.bands;
    Sample* pixels = reinterpret_cast<Sample*>(strips_.row(y)) + columns.begin * bands;
    Losses losses;
    const auto fill_band = [&, count = columns.size()](int64_t band, auto value_at) {
      for (int64_t i = 0; i < count; ++i)
        pixels[i * bands + band] = to_sample<Sample>(value_at(i), losses);
    };
    const int64_t stride = from.stride;
    if (bands_.averages(std::ssize(from.channels))) {
      fill_band(0, [&](int64_t i) {
        const double red = from.channels[0][i * stride];
        return static_cast<float>(
            (red + from.channels[1][i * stride] + from.channels[2][i * stride]) / 3);
      });
    } else {
      for (int64_t band = 0; band < std::ssize(from.channels); ++band) {
        fill_band(band,
                  [stride, values = from.channels[band]](int64_t i) { return values[i * stride]; });
      }
    }
    if (bands_.carries_alpha()) {
      const int64_t row = input_position(kY, y);
      fill_band(bands - 1, [&](int64_t i) {
        return input_.alpha(row, input_position(kX, columns.begin + i));
      });
    }
    if (losses.clipped > 0) clipped_ += losses.clipped;
    if (losses.not_finite > 0) not_finite_ += losses.not_finite;
  });
}

void OutputRows::finished(Rect area) {
  if (area[kX].end == info_.size[kX]) {
    thread_.update([&] {
      whole_end_ = area[kY].end;
      // Waking the encoder takes a core from the engine, so it waits for a strip's worth.
      return whole_end_ == info_.size[kY] ||
             (whole_end_ - encoded_end_) * Strips::kSlack >= strips_.slack_rows();
    });
  }
  on_finished_(area, whole_end_);
}

void OutputRows::close() {
  thread_.wait([&] { return is_closed_; });
}

}  // namespace flatout::pipeline
