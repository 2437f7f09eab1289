#include "engines/shared/dealer.h"

#include <cmath>
#include <utility>

namespace flatout::engines::shared {
namespace {

// Sizes change in coarse steps, since some engines compile for each shape.
constexpr int64_t kStep = 64;

// How far a piece of `area` that is so much work reaches along `axis`.
int64_t length_for(const Pace& pace, double work, Rect area, Axis axis) {
  const auto across = static_cast<double>(area[axis == kY ? kX : kY].size() + pace.overlap_px);
  const double length = std::min(work / across, static_cast<double>(INT32_MAX));
  return round_down(std::llround(length) - pace.overlap_px, kStep);
}

// Leaves no scrap.
Rect cut_from_start(Rect& area, Axis axis, int64_t length) {
  Rect piece = area;
  if (length + Dealer::kLeastSide <= area[axis].size()) piece[axis].end = area[axis].begin + length;
  area[axis].begin = piece[axis].end;
  return piece;
}

}  // namespace

void Pace::record(Rect piece, double seconds) {
  ++pieces;
  // A scrap says little.
  if (work_of(piece) <= timed_work / 2) return;
  timed_work = work_of(piece);
  work_per_second = timed_work / seconds;
}

Dealer::Dealer(Rect band)
    : strip_width_(std::clamp(round_down(band[kX].size() / 4, kStep), kLeastSide, 4 * kLeastSide)),
      main_(band) {}

std::optional<Rect> Dealer::take(const Pace& pace, double work) {
  const int64_t width = main_[kX].size();
  const int64_t columns = length_for(pace, work, main_, kX);
  if (width > 0 && columns >= std::min(width, 2 * strip_width_))
    return cut_from_start(main_, kX, columns);
  if (pixels_of(strip_) == 0) {
    if (width == 0) return std::nullopt;
    strip_ = main_;
    main_ = cut_from_start(strip_, kX, width < 3 * strip_width_ ? 0 : width - strip_width_);
  }
  return cut_from_start(strip_, kY, std::max(kLeastSide, length_for(pace, work, strip_, kY)));
}

std::optional<Rect> Dealer::take_share(Pace& pace, std::span<Pace* const> team, double now) {
  const double undealt = pixels_of(main_) + pixels_of(strip_);
  double work = undealt;
  double speed = 0;
  double fastest = 0;
  for (const Pace* each : team) {
    if (each->is_resting) continue;
    if (each != &pace) work += std::max(0.0, each->busy_until - now) * each->work_per_second;
    speed += each->work_per_second;
    fastest = std::max(fastest, each->work_per_second);
  }
  const double fair = pace.work_per_second >= speed ? undealt : work * pace.work_per_second / speed;
  const bool leads = pace.work_per_second >= fastest;
  // Speeds drift, and a slow one that is late costs the most.
  const double caution = leads ? 0.95 : 0.8;
  // A piece that is mostly overlap is not worth its cut.
  const double least = pace.work_of({Range{0, 2 * pace.overlap_px}, Range{0, strip_width_}});
  Dealer after = *this;
  const auto piece =
      after.take(pace, leads && fair >= undealt ? INFINITY : std::max(least, caution * fair));
  pace.is_resting = !piece || (!leads && pace.work_of(*piece) > fair);
  if (!piece || pace.is_resting) return std::nullopt;
  *this = after;
  pace.busy_until = now + pace.work_of(*piece) / pace.work_per_second;
  return piece;
}

int64_t Dealer::first_row_left() const {
  if (pixels_of(main_) > 0) return main_[kY].begin;
  return pixels_of(strip_) > 0 ? strip_[kY].begin : INT64_MAX;
}

}  // namespace flatout::engines::shared
