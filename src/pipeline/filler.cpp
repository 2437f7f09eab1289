#include "pipeline/filler.h"

#include <deque>
#include <span>

#include "pipeline/samples.h"

namespace flatout::pipeline {
namespace {

template <class Sample>
class TypedFiller : public Filler {
 public:
  TypedFiller(image::Reader& reader, bool uses_alpha)
      : reader_(reader),
        info_(reader.info()),
        uses_alpha_(uses_alpha),
        count_(info_.size[kX] * info_.bands) {}

  void read(std::byte* row, std::byte* hidden) override {
    while (std::ssize(rows_) <= kFillerRows && next_ < info_.size[kY]) read_ahead();
    Row own = std::move(rows_.front());
    rows_.pop_front();
    if (hidden != nullptr) std::ranges::copy(std::as_bytes(std::span(own.hidden)), hidden);
    above_.resize(count_);
    for (int64_t i = 0; i < count_; ++i) {
      above_[i] = own.hidden[i] == 0 ? Nearest{own.samples[i], 0} : above_[i].further();
    }
    if (own.has_hidden) fill(own);
    std::ranges::copy(std::as_bytes(std::span(own.samples)), row);
  }

 private:
  struct Row {
    std::vector<Sample> samples;
    std::vector<uint8_t> hidden;
    bool has_hidden = false;
    bool has_shown = false;
  };
  struct Nearest {
    Sample value = std::is_unsigned_v<Sample> ? static_cast<Sample>(kFullScale<Sample> / 2) : 0;
    int32_t distance = INT32_MAX / 2;
    Nearest further() const { return {value, distance + 1}; }
  };

  void read_ahead() {
    Row& row = rows_.emplace_back(std::vector<Sample>(count_), std::vector<uint8_t>(count_));
    reader_.read({next_, next_ + 1}, reinterpret_cast<std::byte*>(row.samples.data()));
    ++next_;
    if (const auto nodata = info_.metadata.nodata) {
      const auto missing = static_cast<float>(
          std::isfinite(*nodata) ? std::clamp<double>(*nodata, -FLT_MAX, FLT_MAX) : *nodata);
      for (int64_t i = 0; i < count_; ++i) {
        const auto value = static_cast<float>(row.samples[i]);
        row.hidden[i] = value == missing || (std::isnan(missing) && std::isnan(value)) ? 1 : 0;
      }
    }
    for (int64_t alpha = info_.bands - 1; uses_alpha_ && alpha < count_; alpha += info_.bands) {
      if (row.samples[alpha] == 0)
        std::fill_n(&row.hidden[alpha + 1 - info_.bands], info_.bands - 1, 1);
      row.hidden[alpha] = 0;
    }
    const int64_t hidden = std::ranges::count(row.hidden, 1);
    row.has_hidden = hidden > 0;
    row.has_shown = hidden < count_ - (uses_alpha_ ? info_.size[kX] : 0);
  }

  // The nearest in each column, then a sweep from each side.
  void fill(Row& row) const {
    std::vector<Nearest> nearest = above_;
    for (int32_t distance = 1; distance <= std::ssize(rows_); ++distance) {
      const Row& below = rows_[distance - 1];
      for (int64_t i = 0; below.has_shown && i < count_; ++i) {
        if (distance < nearest[i].distance && below.hidden[i] == 0)
          nearest[i] = {below.samples[i], distance};
      }
    }
    const auto offer = [&](int64_t to, int64_t from) {
      if (nearest[from].distance + 1 < nearest[to].distance) nearest[to] = nearest[from].further();
    };
    for (int64_t i = info_.bands; i < count_; ++i) offer(i, i - info_.bands);
    for (int64_t i = count_; i-- > info_.bands;) offer(i - info_.bands, i);
    std::ranges::transform(nearest, row.samples.begin(), &Nearest::value);
  }

  image::Reader& reader_;
  const image::ImageInfo& info_;
  bool uses_alpha_;
  int64_t count_;  // Samples in a row.
  int64_t next_ = 0;
  std::deque<Row> rows_;
  std::vector<Nearest> above_;  // In each column, this row included.
};

}  // namespace

std::unique_ptr<Filler> make_filler(image::Reader& reader, bool uses_alpha) {
  std::unique_ptr<Filler> filler;
  with_sample_type(reader.info().type, [&]<class Sample>(Sample) {
    filler = std::make_unique<TypedFiller<Sample>>(reader, uses_alpha);
  });
  return filler;
}

double filler_bytes(const image::ImageInfo& info) {
  return static_cast<double>(((kFillerRows + 1) * (sample_bytes(info.type) + 1) + 16) *
                             info.size[kX] * info.bands);
}

}  // namespace flatout::pipeline
