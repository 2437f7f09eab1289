#include "engines/shared/dealer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace flatout::engines::shared {
namespace {

struct Dealt {
  std::vector<Rect> pieces;
  double seconds = 0;
};

// Whoever is free first asks next, and keeps its pace exactly.
Dealt deal(Rect band, std::vector<Pace> paces) {
  std::vector<Pace*> team(paces.size());
  std::ranges::transform(paces, team.begin(), [](Pace& pace) { return &pace; });
  Dealer dealer(band);
  Dealt dealt;
  while (!std::ranges::all_of(paces, &Pace::is_resting)) {
    Pace& next = *std::ranges::min_element(
        paces, {}, [](const Pace& pace) { return std::pair(pace.is_resting, pace.busy_until); });
    if (const auto piece = dealer.take_share(next, team, next.busy_until))
      dealt.pieces.push_back(*piece);
    dealt.seconds = std::max(dealt.seconds, next.busy_until);
  }
  EXPECT_EQ(dealer.first_row_left(), INT64_MAX);
  return dealt;
}

int64_t pixels_in_both(Rect one, Rect other) {
  const auto shared = [&](Axis axis) {
    return std::max<int64_t>(
        0, std::min(one[axis].end, other[axis].end) - std::max(one[axis].begin, other[axis].begin));
  };
  return shared(kY) * shared(kX);
}

TEST(Dealer, DealsEachPixelOnce) {
  std::minstd_rand random(1);
  const auto draw = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  for (int round = 0; round < 200; ++round) {
    const Rect band{Range{100, draw(228, 4000)}, Range{0, draw(1024, 9000)}};
    std::vector<Pace> paces(draw(1, 3));
    for (Pace& pace : paces) pace = {draw(0, 200), static_cast<double>(draw(1, 20)) * 1e6};
    const std::vector<Rect> pieces = deal(band, paces).pieces;
    int64_t covered = 0;
    for (size_t i = 0; i < pieces.size(); ++i) {
      covered += pixels_in_both(pieces[i], band);
      for (size_t j = 0; j < i; ++j) ASSERT_EQ(pixels_in_both(pieces[i], pieces[j]), 0) << round;
    }
    ASSERT_EQ(covered, pixels_in_both(band, band)) << round;
  }
}

TEST(Dealer, EqualTargetsNearlyHalveTheTimeAndASlowOneAddsNone) {
  const Rect band{Range{0, 3000}, Range{0, 4000}};
  const Pace fast{.overlap_px = 48, .work_per_second = 1e7};
  const double alone = deal(band, {fast}).seconds;
  EXPECT_LT(deal(band, {fast, fast}).seconds, 0.55 * alone);
  for (const double share : {0.5, 0.2, 0.05})
    EXPECT_LT(deal(band, {fast, {96, share * 1e7}}).seconds, alone) << share;
}

}  // namespace
}  // namespace flatout::engines::shared
