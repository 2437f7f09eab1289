#include "pipeline/input_rows.h"

#include "pipeline/samples.h"

namespace flatout::pipeline {
namespace {

constexpr auto kByteValues = [] {
  std::array<float, 256> values{};
  for (size_t i = 0; i < values.size(); ++i) values[i] = to_value(static_cast<uint8_t>(i));
  return values;
}();

float quick_value(uint8_t sample) { return kByteValues[sample]; }
float quick_value(auto sample) { return to_value(sample); }

}  // namespace

InputRows::InputRows(std::unique_ptr<image::Reader> reader, std::filesystem::path path,
                     OpenImage reopen, bool carries_alpha, std::stop_token stop)
    : reader_(std::move(reader)),
      info_(reader_->info()),
      path_(std::move(path)),
      reopen_(std::move(reopen)),
      carries_alpha_(carries_alpha),
      stop_(std::move(stop)),
      strips_(make_strips()),
      working_bytes_(reader_->working_bytes() + strips_.spare_bytes() +
                     (marks_hidden() ? filler_bytes(info_) : 0)) {
  start();
}

// Only a filler would write to the reader's own rows.
Strips InputRows::make_strips() const {
  return {info_.size[kY], row_bytes(),
          marks_hidden() ? nullptr : const_cast<std::byte*>(reader_->rows_in_memory())};
}

void InputRows::start() {
  CodecThread& thread = thread_.emplace(stop_);
  thread.start([this, &thread] { decode(thread); });
}

void InputRows::decode(CodecThread& thread) {
  const auto filler = marks_hidden() ? make_filler(*reader_, carries_alpha_) : nullptr;
  for (Range rows; rows.end < info_.size[kY];) {
    {
      const auto lock = thread.wait([&] { return has_room(); });
      rows = strips_.extend();
    }
    if (!filler && !strips_.is_whole()) reader_->read(rows, strips_.row(rows.begin));
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      if (filler) filler->read(strips_.row(y), strips_.row(y) + info_.row_bytes());
      if (info_.type == image::SampleType::kFloat32) refuse_non_finite(y);
    }
    thread.update([&] {
      decoded_end_ = rows.end;
      return true;
    });
  }
}

// A convolution would spread one such value over its whole reach, and each engine differently.
void InputRows::refuse_non_finite(int64_t y) const {
  const std::span samples(reinterpret_cast<const float*>(strips_.row(y)),
                          info_.size[kX] * info_.bands);
  const auto bad = std::ranges::find_if(samples, [](float value) { return !std::isfinite(value); });
  if (bad == samples.end()) return;
  throw Error("{}: the pixel at x={}, y={} is {}, not a finite number", path_.string(),
              (bad - samples.begin()) / info_.bands, y, std::isnan(*bad) ? "NaN" : "infinite");
}

void InputRows::await(int64_t row_end) {
  row_end = std::clamp<int64_t>(row_end, 1, info_.size[kY]);
  expect(row_end);
  thread_.value().wait([&] { return decoded_end_ >= row_end; });
}

void InputRows::expect(int64_t row_end) {
  thread_.value().update([&] {
    wanted_end_ = std::max(wanted_end_, row_end);
    return has_room();
  });
}

void InputRows::release_above(int64_t y) {
  thread_.value().update([&] {
    // The last row stands for all those below the image.
    strips_.release_above(std::min({y, decoded_end_, info_.size[kY] - 1}));
    return false;
  });
}

void InputRows::rewind() {
  bool has_all = false;
  thread_.value().update([&] {
    has_all = strips_.held().begin == 0;
    return false;
  });
  if (has_all) return;
  thread_.reset();
  wanted_end_ = decoded_end_ = 0;
  reader_.reset();
  reader_ = reopen_();
  if (reader_->info().size != info_.size || reader_->info().pixel_bytes() != info_.pixel_bytes())
    throw Error("{}: has changed since the run began", path_.string());
  strips_ = make_strips();
  start();
}

void InputRows::read(int64_t y, Range columns, int64_t band, Affine affine, float* to,
                     int64_t stride) const {
  const int64_t last = info_.size[kX] - 1;
  const int64_t bands = info_.bands;
  const auto gain = static_cast<float>(affine.gain);
  const auto offset = static_cast<float>(affine.offset);
  with_sample_type(info_.type, [&]<class Sample>(Sample) {
    const auto* samples = reinterpret_cast<const Sample*>(row(y)) + band;
    const auto value_at = [=](int64_t x) {
      return quick_value(samples[x * bands]) * gain + offset;
    };
    int64_t x = columns.begin;
    for (; x < std::min<int64_t>(0, columns.end); ++x, to += stride) *to = value_at(0);
    const int64_t end = std::min(last, columns.end);
#pragma GCC unroll 4
    for (; x < end; ++x, to += stride) *to = value_at(x);
    for (; x < columns.end; ++x, to += stride) *to = value_at(last);
  });
}

}  // namespace flatout::pipeline
