#pragma once

#include "core/median.h"
#include "core/tensor.h"
#include "records/device_record.h"
#include "records/layer_record.h"
#include "records/tile_record.h"

namespace flatout::records {

// How calls arrive.
struct Load {
  enum class Kind : uint8_t {
    kSingle,     // One at a time, back to back.
    kSaturated,  // Back to back on every stream.
    kPaced,
    kPoisson,
  };
  static constexpr std::array<std::string_view, 4> kNames{"single", "saturated", "paced",
                                                          "poisson"};

  Kind kind = Kind::kSingle;
  double items_per_second = 0;  // For the last two.

  bool has_rate() const { return kind >= Kind::kPaced; }
  std::string_view name() const { return kNames.at(static_cast<size_t>(kind)); }
};

struct Call {
  float start_seconds = 0;  // From its block's start. Under a rate, when it was meant to start.
  float seconds = 0;
  int32_t stream = 0;
};

// One short turn of one candidate. Blocks of the same round ran moments apart.
struct Block {
  int round = 0;
  double start_seconds = 0;  // On the machine's steady clock.
  double wall_seconds = 0;   // With the untimed calls that lead it in.
  double seconds = 0;
  double calls = 0;
  double items = 0;
  double cpu_seconds = 0;
  double median_seconds = 0;  // Of a call.
  std::vector<Call> samples;  // All its calls, or evenly spaced ones.
};

// A value with its confidence interval, which is 0 to infinity if there is too little to go on.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;

  // Half the interval, over the value.
  double spread() const { return (high - low) / 2 / value; }
};

// How close outputs are to others from the same inputs.
struct Agreement {
  double error = 0;  // Over the outputs' range; for labels, the share that differs.
  double tolerance = 0;
  std::optional<double> top1;  // For a classifier, the share of items with the same best class.
  int64_t items = 0;

  bool holds() const { return error <= tolerance; }
};

// The part of a call that moves its tensors to a device and back, where the engine tells.
struct Copies {
  std::optional<double> in_seconds;
  std::optional<double> out_seconds;
};

// What one call's figures come to for a whole image.
struct ImageFigures {
  std::optional<TileOption> tile;  // None for streaming.
  double seconds = 0;
  double pixels_per_second = 0;
  double peak_bytes = 0;
  bool fits = true;
  bool is_estimate = false;  // From the rate at another size.
};

// A result's place in a mix.
struct Role {
  std::string workload;
  std::string phase;
  std::optional<double> deadline_seconds;
  double missed_share = 0;
  double tail_seconds = 0;  // Its p99, however few its calls.
  // The items a second that were asked of it, if it fell ever further behind them.
  std::optional<double> unmet_rate;
};

// How a result stands to the best of its own rank or, if it is that one, of the rank before.
enum class Verdict : uint8_t { kBest, kTie, kUndecided, kSlower };

// One model on one target at one batch.
struct Result {
  std::string model;
  std::string target;    // As it was asked for.
  std::string settings;  // The same, with all that a sweep or a default added.
  int64_t batch = 1;
  int streams = 1;
  std::string asked_precision;  // Empty unless one was.
  std::vector<Dims> shapes;
  std::string error;            // Why it failed, if it did.
  bool is_unsupported = false;  // It failed because its engine takes no such model.
  bool is_under_rate = false;

  Placement placement;
  double load_seconds = 0;
  double compile_seconds = 0;
  double first_call_seconds = 0;
  Copies copies;
  int64_t peak_rss_bytes = 0;
  std::optional<Agreement> with_reference;
  std::optional<Agreement> with_first_model;
  std::optional<Profile> profile;
  std::optional<ImageFigures> image;
  std::optional<Role> role;

  std::vector<Block> blocks;
  Estimate items_per_second;
  std::optional<double> p50_seconds;
  std::optional<double> p90_seconds;
  std::optional<double> p99_seconds;
  double calls = 0;
  double cpu_seconds_per_item = 0;

  std::optional<int> rank;  // None if it failed, or its outputs are wrong.
  Verdict verdict = Verdict::kBest;
  Estimate cost_over_best;

  // Its engine and device.
  std::string name() const { return target.substr(0, target.find(',')); }
  // The usual time of a call, also where there were too few for a p50.
  double call_seconds() const {
    if (p50_seconds) return *p50_seconds;
    if (blocks.empty()) return static_cast<double>(batch * streams) / items_per_second.value;
    std::vector<double> medians(blocks.size());
    std::ranges::transform(blocks, medians.begin(), &Block::median_seconds);
    return median_of(medians);
  }
  // Chance alone moves the rate of Poisson arrivals; a queue that has only grown is the sign.
  bool falls_behind(double rate) const {
    double seconds = 0;
    for (const Block& block : blocks) seconds += block.seconds;
    return !blocks.empty() && items_per_second.value < 0.97 * rate &&
           blocks.back().median_seconds - blocks.front().median_seconds > 0.03 * seconds;
  }
  double busy_cores() const { return cpu_seconds_per_item * items_per_second.value; }
  bool is_measured() const { return error.empty() && calls > 0; }
  bool is_right() const { return !with_reference || with_reference->holds(); }
};

using Results = std::vector<Result>;

}  // namespace flatout::records
