#include "engines/shared/runner.h"

#include "core/clock.h"
#include "engines/shared/band.h"
#include "graph/tiling.h"

namespace flatout::engines::shared {
namespace {

using Hands = std::vector<Hand*>;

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
    record.threads = 0;
    record.work_factor = overlap_pixels_ / plan_.result.pixels();
    for (const Hand& hand : crew_.hands()) {
      record.shares.emplace_back(hand.target.text(), hand.done_pixels / plan_.result.pixels());
      if (hand.done_pixels > 0) {
        record.target += (record.target.empty() ? "" : "+") + hand.target.name();
        record.threads += hand.threads;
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
    constexpr int64_t kPiece = Dealer::kLeastSide;
    const Shape result = tiling_->frame().result();
    const Budget budget = job.budget(result);
    const auto held_bytes = [&](int64_t rows) {
      return budget.file_rows_bytes(
          tiling_->input_for(kY, {0, rows}).size() + 2 * tiling_->geometry(kY).halo_px(), rows);
    };
    const int64_t height = result.size[kY];
    band_rows_ = ceil_div(height, ceil_div(height, tiling_->geometry(kY).scaled(4096)));
    while (band_rows_ > kPiece && held_bytes(band_rows_) > budget.bytes / 4)
      band_rows_ = ceil_div(band_rows_, 2);
    const auto members = std::ssize(crew_.hands());
    if (band_rows_ < kPiece || height < 5 * kPiece || result.size[kX] < 4 * kPiece * members)
      return;

    const Hands wanted = crew_.side_by_side();
    if (wanted.size() < 2) return;
    crew_.divide_memory(held_bytes(band_rows_), 1 / static_cast<double>(wanted.size()));
    std::ranges::copy_if(wanted, std::back_inserter(team_),
                         [&](Hand* hand) { return crew_.open(*hand); });
    const auto& axis = tiling_->geometry(kY);
    // A streamed halo shrinks from layer to layer.
    for (Hand* hand : team_)
      hand->pace.overlap_px =
          axis.scaled(axis.halo_px()) * (hand->target.engine == "native" ? 1 : 2);
    if (team_.size() > 1) return;
    team_.clear();
    crew_.start_afresh();
  }

  double team_speed() const {
    double speed = 0;
    for (const Hand* hand : team_) speed += hand->pace.work_per_second;
    return speed;
  }

  // All take growing pieces, until each has had one that was not its first; then the fastest has
  // one alone. Keeps those that help, and returns its speed.
  double try_out(Band& band) {
    std::optional<double> together;
    band.work(team_, [&](Dealer& dealer, const Pace& pace) -> std::optional<Rect> {
      if (std::ranges::any_of(team_, [](const Hand* hand) { return hand->pace.pieces < 2; }))
        return dealer.take(pace, pace.pieces < 2 ? 0 : 2 * pace.timed_work);
      if (!together) together = team_speed();
      return std::nullopt;
    });
    std::ranges::stable_sort(team_, std::greater(),
                             [](const Hand* hand) { return hand->pace.work_per_second; });
    const Pace& best = team_.front()->pace;
    const int pieces = best.pieces;
    band.work(std::span(team_).first(1), [&](Dealer& dealer, const Pace& pace) {
      return pace.pieces > pieces || pace.is_resting ? std::nullopt
                                                     : dealer.take(pace, 0.7 * pace.timed_work);
    });
    // So short a trial can only show that they get in each other's way.
    if (together && *together < 0.85 * best.work_per_second) team_.resize(1);
    std::erase_if(team_, [&](const Hand* hand) {
      return hand->has_failed || hand->pace.work_per_second < 0.05 * best.work_per_second;
    });
    return best.work_per_second;
  }

  void share(Rect area, PixelSink& sink) {
    std::optional<double> alone;
    for (const Range rows : cut(area[kY], band_rows_)) {
      std::erase_if(team_, [](const Hand* hand) { return hand->has_failed; });
      if (team_.size() < 2) return;
      const double start = now_seconds();
      Band band({rows, area[kX]}, crew_, sink);
      const bool is_first = !alone;
      if (is_first) alone = try_out(band);
      if (team_.size() > 1) plan_.method = "shared";
      std::vector<Pace*> paces(team_.size());
      std::ranges::transform(team_, paces.begin(), [](Hand* hand) { return &hand->pace; });
      band.work(team_, [&](Dealer& dealer, Pace& pace) {
        return dealer.take_share(pace, paces, now_seconds());
      });
      band.finish();
      overlap_pixels_ += band.overlap_pixels();
      // Streaming on, without bands, is worth a little more.
      const double rate = pixels_of({rows, area[kX]}) / (now_seconds() - start);
      if (!is_first && rate < 1.05 * alone.value() &&
          std::ranges::none_of(team_, &Hand::has_failed))
        team_.pop_back();
    }
  }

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
