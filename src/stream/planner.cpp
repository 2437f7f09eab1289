#include "stream/planner.h"

#include <cmath>

namespace flatout::stream {
namespace {

// Slab heights in input rows. They don't depend on the image's, and so nor does the memory.
constexpr std::array<int64_t, 8> kSlabRows{2048, 1536, 1024, 768, 512, 256, 128, 32};
constexpr int64_t kNarrowestBand = 16;

// A piece of `length` where it has neighbours on both sides, if it can.
Range middle(Range whole, int64_t length) {
  return Range{0, length}
      .shifted(whole.begin + std::max<int64_t>(0, whole.size() - length) / 2)
      .within(whole);
}

// For each stage, the positions computed over all pieces of `length`.
std::vector<double> computed(const Stages& stages, std::span<const Traits> traits, Axis axis,
                             Range wanted, int64_t length) {
  std::vector<double> totals(stages.size());
  for (const Range piece : cut(wanted, length)) {
    const std::vector<Range> ranges = stage_ranges(stages, traits, axis, piece);
    for (size_t i = 0; i < stages.size(); ++i) totals[i] += static_cast<double>(ranges[i].size());
  }
  return totals;
}

class Planner {
 public:
  Planner(const Stages& stages, std::span<const Traits> traits, Rect wanted, const Budget& budget)
      : stages_(stages), traits_(traits), wanted_(wanted), budget_(budget), cheapest_(budget) {
    const Range input = stage_ranges(stages, traits, kY, wanted[kY]).front();
    const double scale = static_cast<double>(wanted[kY].size()) / static_cast<double>(input.size());
    if (is_image(stages.front().op)) {
      rows_per_input_row_ = std::max<int64_t>(1, std::llround(scale));
    } else {
      budget_.input_row_bytes = 0;
    }
  }

  std::vector<int64_t> slab_heights() const {
    std::vector<int64_t> heights;
    for (const int64_t rows : kSlabRows) {
      const int64_t height = std::min(rows * rows_per_input_row_, wanted_[kY].size());
      if (heights.empty() || height < heights.back()) heights.push_back(height);
    }
    return heights;
  }

  // For one width of band. Returns the time of the quickest, whether that fits or not.
  double consider(int64_t width, std::span<const double> step_sizes,
                  const std::vector<int64_t>& heights) {
    double least_ns = INFINITY;
    for (const double step_bytes : step_sizes) {
      const double ns = weigh(width, step_bytes, heights);
      least_ns = std::min(least_ns, ns);
      // Smaller steps take no less time.
      if (cheapest_.rules_out(ns)) break;
    }
    return least_ns;
  }

  const Plan& best() const { return cheapest_.best(); }

 private:
  // Offers every height of slab, and returns the least of their times.
  double weigh(int64_t width, double step_bytes, const std::vector<int64_t>& heights) {
    const Range columns = middle(wanted_[kX], width);
    const Step step = step_for(columns, step_bytes);
    const Sample sample = take_sample(columns, step);
    const std::vector<double> widths = computed(stages_, traits_, kX, wanted_[kX], width);
    const auto bands = static_cast<double>(ceil_div(wanted_[kX].size(), width));
    double least_ns = INFINITY;
    for (const int64_t height : heights) {
      const Range slab = middle(wanted_[kY], height);
      const std::vector<Range> rows = stage_ranges(stages_, traits_, kY, slab);
      double slab_ns = 0;
      for (size_t i = 0; i < stages_.size(); ++i) {
        const double row_ns = widths[i] * traits_[i].ns_per_pixel +
                              bands * traits_[i].ns_per_step / sample.rows_per_step[i];
        slab_ns += static_cast<double>(rows[i].size()) * row_ns;
      }
      // One band needs only the file rows under way; more bands need the slab's.
      const double bytes =
          sample.ring_bytes + (bands == 1
                                   ? budget_.file_rows_bytes(sample.input_rows, sample.output_rows)
                                   : budget_.file_rows_bytes(rows[0].size(), slab.size()));
      const double slabs =
          static_cast<double>(wanted_[kY].size()) / static_cast<double>(slab.size());
      cheapest_.offer({{height, width}, step, bytes, slabs * slab_ns},
                      slabs * slab_ns + bytes * budget_.ns_to_get_byte, bytes);
      least_ns = std::min(least_ns, slabs * slab_ns);
    }
    return least_ns;
  }

  struct Sample {
    double ring_bytes = 0;
    std::vector<double> rows_per_step;
    int64_t input_rows = 0;
    int64_t output_rows = 0;
  };

  // All bands keep one pace, and the sample must hold two steps of it, or all the rows.
  Step step_for(Range columns, double bytes) const {
    if (!traits_.back().sets_pace) return {bytes};
    const int64_t pace = pace_for(stages_, traits_, columns, bytes);
    const int64_t sampled = slab_heights().front();
    return {bytes, sampled == wanted_[kY].size() ? pace : std::min(pace, sampled / 2)};
  }

  // Plays the tallest slab, which is long enough to fill every delay line.
  Sample take_sample(Range columns, Step step) const {
    const Range rows = middle(wanted_[kY], slab_heights().front());
    const Schedule schedule(stages_, traits_, {rows, columns}, step);
    const std::vector<int64_t> held = schedule.rows_held();
    Sample sample;
    sample.output_rows = held.back();
    std::vector<double> steps(stages_.size());
    int64_t input_end = 0;
    schedule.play([&](int stage, Range made) {
      ++steps[stage];
      if (stage == 0) input_end = made.end;
      if (stage + 1 < std::ssize(stages_)) return;
      const int64_t first = stage_ranges(stages_, traits_, kY, made).front().begin;
      sample.input_rows = std::max(sample.input_rows, input_end - first);
    });
    if (traits_.back().sets_pace)
      sample.input_rows = std::min(3 * sample.input_rows, stages_.front().shape.size[kY]);
    for (size_t i = 0; i < stages_.size(); ++i) {
      const Rect area = schedule.area(i);
      sample.ring_bytes += traits_[i].bytes_per_pixel * traits_[i].repeats *
                           static_cast<double>(held[i] * (area[kX].size() + 1));
      sample.rows_per_step.push_back(static_cast<double>(area[kY].size()) / steps[i]);
    }
    return sample;
  }

  const Stages& stages_;
  std::span<const Traits> traits_;
  Rect wanted_;
  Budget budget_;
  int64_t rows_per_input_row_ = 1;
  Cheapest<Plan> cheapest_;
};

}  // namespace

Plan make_plan(const Stages& stages, std::span<const Traits> traits, Rect wanted,
               std::span<const double> step_sizes, const Budget& budget,
               std::optional<Size> rectangle) {
  Planner planner(stages, traits, wanted, budget);
  const int64_t width = wanted[kX].size();
  if (rectangle) {
    planner.consider(std::min((*rectangle)[kX], width), step_sizes,
                     {std::min((*rectangle)[kY], wanted[kY].size())});
    return planner.best();
  }
  const double least_ns = planner.consider(width, step_sizes, {wanted[kY].size()});
  // Bands could save neither memory nor steps that are worth their halos.
  if (planner.best().memory_bytes <= std::min(budget.bytes, budget.bytes_for_a_percent) &&
      planner.best().ns < 1.1 * least_ns)
    return planner.best();
  for (const int64_t band : even_lengths(width, kNarrowestBand, kNarrowestBand)) {
    if (band == width) continue;
    // Narrower bands only add work once the best is several times as wide.
    if (planner.best().memory_bytes <= budget.bytes && 2 * band < planner.best().rectangle[kX]) {
      break;
    }
    planner.consider(band, step_sizes, planner.slab_heights());
  }
  return planner.best();
}

double work_factor(const Stages& stages, std::span<const Traits> traits, Rect wanted,
                   Size rectangle) {
  const auto flops = [&](std::span<const Traits> rules, Size piece) {
    const std::vector<double> rows = computed(stages, rules, kY, wanted[kY], piece[kY]);
    const std::vector<double> columns = computed(stages, rules, kX, wanted[kX], piece[kX]);
    double total = 0;
    for (size_t i = 0; i < stages.size(); ++i) {
      total += rows[i] * columns[i] * std::max(rules[i].repeats * stages[i].flops_per_pixel, 1.0);
    }
    return total;
  };
  const std::vector<Traits> unaligned(stages.size());
  return flops(traits, rectangle) / flops(unaligned, {wanted[kY].size(), wanted[kX].size()});
}

}  // namespace flatout::stream
