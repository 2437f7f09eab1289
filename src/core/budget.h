#pragma once

#include <optional>

#include "core/error.h"
#include "core/range.h"
#include "core/units.h"

namespace flatout {

// The memory that an engine may plan with.
struct Budget {
  // The share of the user's limit that is planned with. The rest covers stacks and the allocator.
  static constexpr double kPlannedShare = 0.92;

  std::string image;       // Its name and size, for messages.
  double limit_bytes = 0;  // For the whole process.
  double bytes = 0;        // What is left of the planned share. May be negative.
  // What each row of the files takes while it is held, which comes out of `bytes`.
  double input_row_bytes = 0;
  double output_row_bytes = 0;
  // Memory has a price even when there is plenty: a choice must be 1% faster to be worth this more.
  double bytes_for_a_percent = 40.0 * kMegabyte;
  double ns_to_get_byte = 0.05;  // Mostly in page faults.

  // The limit under which `needed_bytes` would have been left.
  double limit_for(double needed_bytes) const {
    return limit_bytes + (needed_bytes - bytes) / kPlannedShare + kMegabyte;
  }
  // `work` is what would need them, as in "streaming".
  void require(double needed_bytes, std::string_view work) const {
    if (needed_bytes <= bytes) return;
    throw Error("{} {} needs at least {} of memory, and the limit is {} (--memory)", work, image,
                format_bytes(limit_for(needed_bytes)), format_bytes(limit_bytes));
  }

  double file_rows_bytes(int64_t input_rows, int64_t output_rows) const {
    return static_cast<double>(input_rows) * input_row_bytes +
           static_cast<double>(output_rows) * output_row_bytes;
  }
};

// Keeps the best of the ways to do a job, by time and memory. If nothing fits, the smallest.
template <class Choice>
class Cheapest {
 public:
  explicit Cheapest(const Budget& budget)
      : limit_bytes_(budget.bytes), price_(0.01 / budget.bytes_for_a_percent) {}

  void offer(const Choice& choice, double time, double bytes) {
    const bool fits = bytes <= limit_bytes_;
    const std::pair score(!fits, fits ? time * (1 + bytes * price_) : bytes);
    if (best_ && score >= score_) return;
    best_ = choice;
    score_ = score;
  }
  // Whether a choice that takes this long would lose, however little memory it took.
  bool rules_out(double time) const { return best_ && std::pair(false, time) >= score_; }
  // At least one choice must have been offered.
  const Choice& best() const { return best_.value(); }

 private:
  double limit_bytes_;
  double price_;
  std::optional<Choice> best_;
  std::pair<bool, double> score_;
};

// Lengths that cut `size` into ever more pieces of about equal length, from one piece down to
// pieces of about `least`. All but the first are multiples of `unit`.
inline std::vector<int64_t> even_lengths(int64_t size, int64_t unit, int64_t least) {
  std::vector<int64_t> lengths{size};
  for (int64_t pieces = 2; size / pieces >= std::max(unit, least); pieces += 1 + pieces / 4) {
    const int64_t length = round_up(ceil_div(size, pieces), unit);
    if (length < lengths.back()) lengths.push_back(length);
  }
  return lengths;
}

}  // namespace flatout
