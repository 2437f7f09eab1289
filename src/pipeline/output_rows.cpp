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
  Losses total;
  const auto write_band = [&](int64_t band, const float* values, int64_t stride) {
    with_sample_type(info_.type, [&]<class Sample>(Sample) {
      Sample* first =
          reinterpret_cast<Sample*>(strips_.row(y)) + columns.begin * info_.bands + band;
      to_samples(values, stride, first, info_.bands, columns.size(), total);
    });
  };
  const auto compute_band = [&](int64_t band, const auto& value_at) {
    std::vector<float> values(columns.size());
    for (int64_t i = 0; i < columns.size(); ++i) values[i] = value_at(i);
    write_band(band, values.data(), 1);
  };

  if (bands_.averages(std::ssize(from.channels))) {
    compute_band(0, [&](int64_t i) {
      double sum = 0;
      for (const float* channel : from.channels) sum += channel[i * from.stride];
      return static_cast<float>(sum / 3);
    });
  } else {
    for (int64_t band = 0; band < std::ssize(from.channels); ++band) {
      write_band(band, from.channels[band], from.stride);
    }
  }
  if (bands_.carries_alpha()) {
    const int64_t row = input_position(kY, y);
    compute_band(info_.bands - 1, [&](int64_t i) {
      return input_.alpha(row, input_position(kX, columns.begin + i));
    });
  }
  if (total.clipped > 0) clipped_ += total.clipped;
  if (total.not_finite > 0) not_finite_ += total.not_finite;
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
