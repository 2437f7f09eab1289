#pragma once

#include <atomic>
#include <list>

#include "engines/shared/crew.h"

namespace flatout::engines::shared {

// Rows of the result that several hands make at once. The sink is told of rows as they become
// whole, from the caller's thread. The references must outlive this.
class Band {
 public:
  // Called under the band's lock, which also guards each hand's pace. None ends that hand's turn.
  using NextPiece = std::function<std::optional<Rect>(Dealer&, Pace&)>;

  Band(Rect area, Crew& crew, PixelSink& sink);

  // Each of `hands` takes pieces, on a thread of its own.
  void work(std::span<Hand* const> hands, const NextPiece& next_piece);
  // The best hand does what is left, and what the failed ones had begun.
  void finish();
  // At most what the cuts have added.
  double overlap_pixels() const { return overlap_pixels_; }

 private:
  class PieceSink;

  void take_turn(Hand& hand, const NextPiece& next_piece);
  bool make(Hand& hand, std::list<Rect>::iterator piece);
  void tell_sink();

  Rect unfinished_;
  Crew& crew_;
  PixelSink& sink_;
  std::mutex mutex_;
  Dealer dealer_;
  std::list<Rect> begun_;  // What is still to be made of each piece.
  std::atomic<bool> is_abandoned_{false};
  double overlap_pixels_ = 0;
};

}  // namespace flatout::engines::shared
