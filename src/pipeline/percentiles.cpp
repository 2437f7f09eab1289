#include "pipeline/percentiles.h"

#include <bit>
#include <map>
#include <numeric>

#include "pipeline/samples.h"

namespace flatout::pipeline {
namespace {

// Values are counted by keys that sort as they do: by the keys' upper halves, which are all that
// integers need, and then by the lower halves of those that matter.
constexpr uint32_t kHalf = 1 << 16;
constexpr uint32_t kSign = 1U << 31;
// Their counts take 20 MB at most.
constexpr int64_t kBandsAtOnce = 8;
using Counts = std::vector<int64_t>;

class Keys {
 public:
  explicit Keys(image::SampleType type)
      : is_float_(type == image::SampleType::kFloat32),
        scale_(full_scale(type)),
        least_(type == image::SampleType::kInt16 ? INT16_MIN : 0) {}

  bool have_lower_halves() const { return is_float_; }
  uint32_t of(float value) const {
    // NOLINTNEXTLINE(*-roundings): it is never negative.
    if (!is_float_) return static_cast<uint32_t>(value * scale_ - least_ + 0.5F) * kHalf;
    const auto bits = std::bit_cast<uint32_t>(value);
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  }
  double value(uint32_t key) const {
    if (is_float_) return std::bit_cast<float>((key & kSign) != 0 ? key & ~kSign : ~key);
    return (static_cast<double>(key >> 16) + least_) / scale_;
  }

 private:
  bool is_float_;
  float scale_;
  float least_;
};

// The bin that holds the value of that rank, and the rank within it.
std::pair<uint32_t, int64_t> locate(const Counts& counts, int64_t rank) {
  uint32_t bin = 0;
  for (; bin + 1 < kHalf && rank >= counts[bin]; ++bin) rank -= counts[bin];
  return {bin, rank};
}

struct Tally {
  Counts upper = Counts(kHalf);
  std::map<uint32_t, Counts> lower;

  double position(double percent) const {
    return percent / 100 *
           static_cast<double>(std::max<int64_t>(0, std::reduce(upper.begin(), upper.end()) - 1));
  }
  uint32_t key_at(double rank) const {
    const auto [bin, rest] = locate(upper, std::llround(rank));
    return bin * kHalf + (lower.contains(bin) ? locate(lower.at(bin), rest).first : 0);
  }
};

template <class Visit>
void for_each_value(InputRows& rows, std::span<const int64_t> bands, const Visit& visit) {
  const auto [height, width] = rows.info().size;
  std::vector<float> values(width);
  for (int64_t y = 0; y < height; ++y) {
    rows.await(y + 1);
    for (size_t i = 0; i < bands.size(); ++i) {
      rows.read(y, {0, width}, bands[i], {}, values.data(), 1);
      for (int64_t x = 0; x < width; ++x) {
        if (!rows.is_hidden(y, x, bands[i])) visit(i, values[x]);
      }
    }
    rows.release_above(y);
  }
  rows.rewind();
}

std::vector<Tally> count(InputRows& rows, std::span<const int64_t> bands, const Keys& keys,
                         std::array<double, 2> percents) {
  std::vector<Tally> tallies(bands.size());
  for_each_value(rows, bands,
                 [&](size_t band, float value) { ++tallies[band].upper[keys.of(value) / kHalf]; });
  if (!keys.have_lower_halves()) return tallies;
  for (Tally& tally : tallies) {
    for (const double percent : percents) {
      const double at = tally.position(percent);
      for (const double rank : {std::floor(at), std::ceil(at)})
        tally.lower[locate(tally.upper, std::llround(rank)).first].resize(kHalf);
    }
  }
  for_each_value(rows, bands, [&](size_t band, float value) {
    const auto found = tallies[band].lower.find(keys.of(value) / kHalf);
    if (found != tallies[band].lower.end()) ++found->second[keys.of(value) % kHalf];
  });
  return tallies;
}

}  // namespace

std::vector<ValueRange> find_percentiles(InputRows& rows, const std::vector<int64_t>& bands,
                                         std::array<double, 2> percents) {
  const Keys keys(rows.info().type);
  std::vector<ValueRange> found;
  for (const Range some : cut({0, std::ssize(bands)}, kBandsAtOnce)) {
    for (const Tally& tally :
         count(rows, std::span(bands).subspan(some.begin, some.size()), keys, percents)) {
      const auto value_at = [&](double at) {
        return std::lerp(keys.value(tally.key_at(std::floor(at))),
                         keys.value(tally.key_at(std::ceil(at))), at - std::floor(at));
      };
      const bool is_empty = std::ranges::max(tally.upper) == 0;
      found.push_back(is_empty ? ValueRange{0, 1}
                               : ValueRange{value_at(tally.position(percents[0])),
                                            value_at(tally.position(percents[1]))});
    }
  }
  return found;
}

}  // namespace flatout::pipeline
