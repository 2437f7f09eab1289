#include "engines/shared/band.h"

#include <cmath>
#include <future>

#include "core/clock.h"

namespace flatout::engines::shared {

class Band::PieceSink : public PixelSink {
 public:
  PieceSink(Band& band, Rect& rest) : band_(band), rest_(rest) {}
  void await(int64_t /*row_end*/) override {
    if (band_.is_abandoned_) throw Cancelled();
  }
  void write(int64_t y, Range columns, Samples from) override {
    band_.sink_.write(y, columns, from);
  }
  void finished(Rect area) override {
    const std::scoped_lock lock(band_.mutex_);
    if (area[kX].end == rest_[kX].end) rest_[kY].begin = area[kY].end;
  }

 private:
  Band& band_;
  Rect& rest_;
};

Band::Band(Rect area, Crew& crew, PixelSink& sink)
    : unfinished_(area), crew_(crew), sink_(sink), dealer_(area) {
  sink.await(area[kY].end);
  for (Hand& hand : crew.hands()) hand.pace.is_resting = false;
}

void Band::work(std::span<Hand* const> hands, const NextPiece& next_piece) {
  std::vector<std::future<void>> turns;
  try {
    turns.reserve(hands.size());
    for (Hand* hand : hands)
      turns.push_back(std::async(std::launch::async, [&, hand] { take_turn(*hand, next_piece); }));
    for (std::future<void>& turn : turns) {
      while (turn.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) tell_sink();
      turn.get();
    }
  } catch (...) {
    is_abandoned_ = true;
    throw;
  }
}

void Band::take_turn(Hand& hand, const NextPiece& next_piece) {
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    const std::optional<Rect> piece = next_piece(dealer_, hand.pace);
    if (!piece) return;
    const auto rest = begun_.insert(begun_.end(), *piece);
    lock.unlock();
    if (!make(hand, rest)) return;
  }
}

bool Band::make(Hand& hand, std::list<Rect>::iterator piece) {
  const Rect area = *piece;
  PieceSink sink(*this, *piece);
  const double start = now_seconds();
  const bool is_made = crew_.work(hand, area, sink);
  const std::scoped_lock lock(mutex_);
  if (!is_made) {
    hand.done_pixels +=
        static_cast<double>(((*piece)[kY].begin - area[kY].begin) * area[kX].size());
    hand.pace = {.pieces = INT32_MAX, .is_resting = true};
    return false;
  }
  hand.pace.record(area, now_seconds() - start);
  overlap_pixels_ += hand.pace.work_of(area) - pixels_of(area);
  begun_.erase(piece);
  return true;
}

void Band::finish() {
  while (const auto piece = dealer_.take({}, INFINITY)) begun_.push_back(*piece);
  while (!begun_.empty()) make(crew_.best(), begun_.begin());
  tell_sink();
}

void Band::tell_sink() {
  std::unique_lock lock(mutex_);
  int64_t end = std::min(unfinished_[kY].end, dealer_.first_row_left());
  for (const Rect& rest : begun_) {
    if (!rest[kY].empty()) end = std::min(end, rest[kY].begin);
  }
  lock.unlock();
  if (end > unfinished_[kY].begin)
    sink_.finished({Range{std::exchange(unfinished_[kY].begin, end), end}, unfinished_[kX]});
}

}  // namespace flatout::engines::shared
