#include "engines/shared/runner.h"

#include <cmath>
#include <future>
#include <map>
#include <ranges>

#include "core/clock.h"
#include "engines/shared/crew.h"
#include "graph/tiling.h"

namespace flatout::engines::shared {
namespace {

using Hands = std::vector<Hand*>;

// Several hands write a band at once; only the band as a whole is awaited and finished.
class BandSink : public PixelSink {
 public:
  explicit BandSink(PixelSink& sink) : sink_(sink) {}
  void await(int64_t /*row_end*/) override {}
  void write(int64_t y, Range columns, Samples from) override { sink_.write(y, columns, from); }
  void finished(Rect /*area*/) override {}

 private:
  PixelSink& sink_;
};

// Knows where another hand would have to take over.
class WatchedSink : public PixelSink {
 public:
  WatchedSink(PixelSink& sink, int64_t width) : sink_(sink), width_(width) {}
  void await(int64_t row_end) override { sink_.await(row_end); }
  void write(int64_t y, Range columns, Samples from) override { sink_.write(y, columns, from); }
  void finished(Rect area) override {
    sink_.finished(area);
    if (area[kX].end == width_) whole_rows_ = area[kY].end;
  }
  int64_t whole_rows() const { return whole_rows_; }

 private:
  PixelSink& sink_;
  int64_t width_;
  int64_t whole_rows_ = 0;
};

class SharedRunner : public ImageRunner {
 public:
  SharedRunner(const ImageJob& job, const std::vector<Target>& targets)
      : source_(job.source), crew_(job, targets) {
    if (job.network.geometry()) {
      tiling_.emplace(job.network, job.image);
      if (tiling_->obstacle()) tiling_.reset();
    }
    if (tiling_) plan_bands(job);
    plan_ = crew_.best().runner->plan();
  }

  const ImagePlan& plan() const override { return plan_; }

  // The least exact of those that worked.
  std::optional<records::Placement> placement() const override {
    std::optional<records::Placement> worst;
    for (const Hand& hand : crew_.hands()) {
      const auto own = hand.done_pixels > 0 ? hand.runner->placement() : std::nullopt;
      if (own && (!worst || own->precision != "fp32")) worst = own;
    }
    return worst;
  }

  int64_t first_row_needed(int64_t result_row) const override {
    int64_t first = tiling_ ? tiling_->first_row_needed(result_row) : INT64_MAX;
    for (const Hand& hand : crew_.hands()) {
      if (hand.runner) first = std::min(first, hand.runner->first_row_needed(result_row));
    }
    return first;
  }

  void describe(records::RunRecord& record) const override {
    for (const Hand& hand : crew_.hands()) {
      if (hand.done_pixels > 0) hand.runner->describe(record);
    }
    record.target.clear();
    record.work_factor = overlap_pixels_ / plan_.result.pixels();
    for (const Hand& hand : crew_.hands()) {
      record.shares.emplace_back(hand.target.text(), hand.done_pixels / plan_.result.pixels());
      if (hand.done_pixels > 0) {
        record.target += (record.target.empty() ? "" : "+") + hand.target.name();
        record.work_factor += record.shares.back().second * hand.runner->plan().work_factor;
      } else if (!hand.has_failed) {
        record.notes.push_back(hand.target.text() +
                               " only stood by, as sharing with it could not pay");
      }
    }
    record.notes.insert(record.notes.end(), crew_.failures().begin(), crew_.failures().end());
  }

  void run_area(Rect area, PixelSink& real_sink) override {
    WatchedSink sink(real_sink, area[kX].end);
    if (team_.size() > 1) share(area, sink);
    while (sink.whole_rows() < area[kY].end) {
      const int64_t from = sink.whole_rows();
      Hand& hand = crew_.best();
      if (from == 0 && !crew_.failures().empty() && !tiling_) source_.rewind();
      if (crew_.work(hand, {Range{from, area[kY].end}, area[kX]}, sink)) return;
      hand.done_pixels += static_cast<double>((sink.whole_rows() - from) * area[kX].size());
      // The rest of an image that can't be cut is no job of its own.
      if (!tiling_ && sink.whole_rows() > 0) throw Error("{}", crew_.failures().back());
    }
  }

 private:
  void plan_bands(const ImageJob& job) {
    constexpr int64_t kLeastBands = 5;
    const Shape result = tiling_->frame().result();
    const Budget budget = job.budget(result);
    const auto held_bytes = [&](int64_t rows) {
      return budget.file_rows_bytes(
          tiling_->input_for(kY, {0, rows}).size() + 2 * tiling_->geometry(kY).halo_px(), rows);
    };
    band_rows_ = std::min(tiling_->geometry(kY).scaled(1024), result.size[kY] / kLeastBands);
    while (band_rows_ > kPiece && held_bytes(band_rows_) > budget.bytes / 4) band_rows_ /= 2;
    const auto members = std::ssize(crew_.hands());
    if (band_rows_ < kPiece || result.size[kX] < 4 * kPiece * members) return;

    const Hands wanted = crew_.side_by_side();
    if (wanted.size() < 2) return;
    crew_.divide_memory(held_bytes(band_rows_), 1 / static_cast<double>(wanted.size()));
    std::ranges::copy_if(wanted, std::back_inserter(team_),
                         [&](Hand* hand) { return crew_.open(*hand); });
    if (team_.size() > 1) return;
    team_.clear();
    crew_.start_afresh();
  }

  // All take ever wider pieces at once, while they'd finish them before the fastest could all the
  // rest.
  void try_together(Rect band, PixelSink& sink) {
    std::mutex mutex;
    std::vector<Range> undone;
    Range left = band[kX];
    double fastest = 0;
    const auto next_piece = [&](const Hand& hand, int64_t width) {
      const std::scoped_lock lock(mutex);
      fastest = std::max(fastest, hand.pixels_per_second);
      const double share = static_cast<double>(width) / static_cast<double>(left.size());
      const bool is_late =
          width > kPiece && hand.pixels_per_second < std::min(share, 1.0) * fastest;
      const Range piece = Range{left.begin, left.begin + (is_late ? 0 : width)}.within(left);
      left.begin += piece.size();
      return piece;
    };
    each_at_once([&](Hand& hand) {
      for (int64_t width = kPiece;; width *= 3) {
        const Range piece = next_piece(hand, width);
        if (piece.empty()) return;
        if (crew_.work(hand, {band[kY], piece}, sink)) continue;
        const std::scoped_lock lock(mutex);
        return undone.push_back(piece);
      }
    });
    undone.push_back(left);
    for (const Range columns : undone) finish_alone({band[kY], columns}, sink);
    std::erase_if(team_, [&](const Hand* hand) {
      return hand->has_failed || hand->pixels_per_second < 0.05 * fastest;
    });
    std::ranges::stable_sort(team_, std::greater(), &Hand::pixels_per_second);
  }

  template <class Work>
  void each_at_once(const Work& work) {
    std::vector<std::future<void>> outcomes;
    outcomes.reserve(team_.size());
    for (Hand* hand : team_)
      outcomes.push_back(std::async(std::launch::async, work, std::ref(*hand)));
    for (std::future<void>& outcome : outcomes) outcome.get();
  }

  void finish_alone(Rect area, PixelSink& sink) {
    while (!crew_.work(crew_.best(), area, sink)) {
    }
  }

  // Widths change in coarse steps, since some engines compile for each shape.
  void work_together(Rect band, PixelSink& sink) {
    double speed = 0;
    for (const Hand* hand : team_) speed += hand->pixels_per_second;
    std::map<const Hand*, Rect> parts;
    Range left = band[kX];
    for (const Hand* hand : team_ | std::views::reverse) {
      const auto fair =
          std::llround(static_cast<double>(band[kX].size()) * hand->pixels_per_second / speed);
      const int64_t width =
          hand == team_.front() ? left.size() : std::min(left.size(), round_down(fair, kPiece / 2));
      parts[hand] = {band[kY], Range{left.begin, left.begin + width}};
      left.begin += width;
    }
    each_at_once([&](Hand& hand) { crew_.work(hand, parts.at(&hand), sink); });
    for (const auto& [hand, part] : parts) {
      if (hand->has_failed) finish_alone(part, sink);
    }
  }

  // The first band is a trial, and the second shows what the best does alone. The rest must do
  // better.
  void share(Rect area, WatchedSink& sink) {
    BandSink quiet(sink);
    const auto halo =
        static_cast<double>(tiling_->geometry(kY).scaled(2 * tiling_->geometry(kY).halo_px()));
    double alone = 0;
    for (const Range rows : cut(area[kY], band_rows_)) {
      std::erase_if(team_, [](const Hand* hand) { return hand->has_failed; });
      if (team_.size() < 2) return;
      const Rect band{rows, area[kX]};
      const auto cuts = static_cast<double>(rows.begin == 0 ? 3 * team_.size() : team_.size() - 1);
      overlap_pixels_ +=
          halo * (static_cast<double>(area[kX].size()) + cuts * static_cast<double>(rows.size()));
      sink.await(rows.end);
      if (rows.begin == 0) {
        try_together(band, quiet);
      } else if (alone == 0) {
        finish_alone(band, quiet);
        alone = crew_.best().pixels_per_second;
      } else {
        const double seconds = seconds_taken([&] { work_together(band, quiet); });
        // Streaming on, without bands, is worth a little more.
        const bool has_lost_one = std::ranges::any_of(team_, &Hand::has_failed);
        if (static_cast<double>(rows.size() * area[kX].size()) / seconds < 1.05 * alone &&
            !has_lost_one)
          team_.pop_back();
        plan_.method = "shared";
      }
      sink.finished(band);
    }
  }

  static constexpr int64_t kPiece = 128;

  PixelSource& source_;
  Crew crew_;
  std::optional<graph::Tiling> tiling_;  // If the image can be cut.
  ImagePlan plan_;
  Hands team_;  // The fastest first.
  int64_t band_rows_ = 0;
  double overlap_pixels_ = 0;  // At most what the cuts between bands and hands add.
};

}  // namespace

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job, const std::vector<Target>& targets) {
  return std::make_unique<SharedRunner>(job, targets);
}

}  // namespace flatout::engines::shared
