#include "pipeline/output_rows.h"

namespace flatout::pipeline {
namespace {

// Only what is missing may have the value that says so.
template <class Sample>
void mark_missing(Sample* samples, int64_t stride, const std::vector<bool>& missing,
                  double nodata) {
  const double kept = std::clamp<double>(nodata, std::numeric_limits<Sample>::lowest(),
                                         std::numeric_limits<Sample>::max());
  if (std::is_integral_v<Sample> && std::rint(kept) != nodata) return;
  const auto mark = static_cast<Sample>(std::isfinite(nodata) ? kept : nodata);
  for (const bool is_missing : missing) {
    if (std::is_integral_v<Sample> && *samples == mark) *samples += mark > 0 ? -1 : 1;
    if (is_missing) *samples = mark;
    samples += stride;
  }
}

}  // namespace

OutputRows::OutputRows(image::Writer& writer, image::ImageInfo info, const std::stop_token& stop)
    : info_(std::move(info)),
      strips_(info_.size[kY], info_.row_bytes(), writer.rows_in_memory(info_)),
      is_closed_(strips_.is_whole()),
      thread_(stop) {
  if (is_closed_) return;
  thread_.start([this, &writer] {
    writer.write(info_, [this] { return next_row(); });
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
  // A slow encoder holds the engine back, rather than the rows piling up.
  most_unfinished_rows_ = std::max(most_unfinished_rows_, row_end - whole_end_);
  const auto lock = thread_.wait([&] {
    return strips_.is_whole() ||
           row_end - strips_.held().begin <= most_unfinished_rows_ + strips_.slack_rows();
  });
  while (strips_.held().end < row_end) strips_.extend();
}

void OutputRows::write(int64_t y, Range columns, int64_t band, const Values& values,
                       const std::vector<bool>& missing) {
  Losses own;
  with_sample_type(info_.type, [&]<class Sample>(Sample) {
    Sample* first = reinterpret_cast<Sample*>(strips_.row(y)) + columns.begin * info_.bands + band;
    to_samples(values, info_.type, reinterpret_cast<std::byte*>(first), info_.bands, columns.size(),
               own);
    if (!missing.empty()) mark_missing(first, info_.bands, missing, info_.metadata.nodata.value());
  });
  add_losses(own);
}

void OutputRows::add_losses(const Losses& losses) {
  if (losses.clipped + losses.not_finite == 0) return;
  const std::scoped_lock lock(losses_mutex_);
  losses_.add(losses);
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
}

void OutputRows::close() {
  thread_.wait([&] { return is_closed_; });
}

}  // namespace flatout::pipeline
