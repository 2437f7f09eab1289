#include "stream/schedule.h"

#include <bit>
#include <cmath>

namespace flatout::stream {
namespace {

// A stage that works on demand may take this many rows at once, to answer a reader in one step.
constexpr int64_t kLeastRowsOnDemand = 4;

bool works_on_demand(const Traits& traits) { return traits.granule_rows <= traits.alignment[kY]; }

}  // namespace

std::vector<Range> stage_ranges(const Stages& stages, std::span<const Traits> traits, Axis axis,
                                Range out) {
  std::vector<Range> ranges(stages.size());
  ranges.back() = out;
  for (size_t i = stages.size(); i-- > 0;) {
    ranges[i] = ranges[i].aligned(traits[i].alignment[axis]).within(stages[i].shape.extent(axis));
    for (size_t k = 0; k < stages[i].read_count(); ++k) {
      const Read read = stages[i].read(k, axis, ranges[i]);
      ranges[read.stage] = hull(ranges[read.stage], read.range);
    }
  }
  return ranges;
}

// A power of two, so that the steps of pooled stages are round too.
int64_t pace_for(const Stages& stages, std::span<const Traits> traits, Range columns,
                 double bytes) {
  const std::vector<Range> ranges = stage_ranges(stages, traits, kX, columns);
  double all_bytes = 1;
  for (size_t i = 0; i < stages.size(); ++i)
    all_bytes += traits[i].bytes_per_pixel *
                 static_cast<double>(ranges[i].size() * stages[i].shape.size[kY]);
  const int64_t granule = traits.back().granule_rows;
  const double granules = bytes / all_bytes *
                          static_cast<double>(std::ssize(stages) * stages.back().shape.size[kY]) /
                          static_cast<double>(granule);
  return granule *
         static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max(1.0, granules))));
}

Schedule::Schedule(const Stages& stages, std::span<const Traits> traits, Rect out, Step step)
    : stages_(stages),
      traits_(traits),
      rows_(stage_ranges(stages, traits, kY, out[kY])),
      columns_(stage_ranges(stages, traits, kX, out[kX])) {
  reads_windows_.resize(stages.size());
  for (size_t i = 0; i < stages.size(); ++i) {
    for (size_t k = 0; k < stages[i].read_count() && traits[i].window_rows == 0; ++k) {
      if (traits[stages[i].read(k, kY, rows_[i]).stage].window_rows > 0) reads_windows_[i] = true;
    }
    const int64_t granule = traits[i].granule_rows;
    const double granule_bytes =
        traits[i].bytes_per_pixel * static_cast<double>(granule * columns_[i].size());
    const int64_t least = works_on_demand(traits[i]) ? ceil_div(kLeastRowsOnDemand, granule) : 1;
    step_rows_.push_back(granule *
                         std::max<int64_t>(least, std::llround(step.bytes / granule_bytes)));
  }
  if (traits.back().sets_pace) step_rows_.back() = step.pace_rows;
}

void Schedule::play(const Visit& visit) const {
  std::vector<int64_t> done;
  done.reserve(rows_.size());
  for (const Range rows : rows_) done.push_back(rows.begin);
  if (!traits_.back().sets_pace)
    return make_rows(static_cast<int>(stages_.size()) - 1, rows_.back().end, done, visit);
  while (done.back() < rows_.back().end)
    step_together(done.back() + step_rows_.back(), done, visit);
}

void Schedule::step_together(int64_t end, std::vector<int64_t>& done, const Visit& visit) const {
  std::vector<int64_t> ends = done;
  ends.back() = end;
  for (size_t i = stages_.size(); i-- > 0;) {
    ends[i] = std::min(round_up(ends[i], traits_[i].alignment[kY]), rows_[i].end);
    for (size_t k = 0; done[i] < ends[i] && k < stages_[i].read_count(); ++k) {
      const auto [source, range] = stages_[i].read(k, kY, {done[i], ends[i]});
      if (!range.empty()) ends[source] = std::max(ends[source], range.end);
    }
  }
  for (int i = 0; i < std::ssize(stages_); ++i) {
    if (done[i] < ends[i]) visit(i, {std::exchange(done[i], ends[i]), ends[i]});
  }
}

void Schedule::make_rows(int stage, int64_t end, std::vector<int64_t>& done,
                         const Visit& visit) const {
  const Range all = rows_[stage];
  const int64_t step = traits_[stage].window_rows > 0 ? all.size() : step_rows_[stage];
  const int64_t asked = round_up(end, traits_[stage].alignment[kY]);
  while (done[stage] < end) {
    Range rows{done[stage], std::min(done[stage] + step, all.end)};
    if (works_on_demand(traits_[stage])) {
      rows.end = std::min(rows.end, asked);
    } else if (rows.begin == all.begin && asked < all.end && all.size() >= 32 * step) {
      // One short step puts all later ones in phase with the reader's, which shortens every delay.
      rows.end = rows.begin + (asked - rows.begin - 1) % step + 1;
    }
    if (reads_windows_[stage]) make_outer_sources(stage, rows, done, visit);
    for (size_t k = 0; k < stages_[stage].read_count(); ++k) {
      const Read read = stages_[stage].read(k, kY, rows);
      if (!read.range.empty()) make_rows(read.stage, read.range.end, done, visit);
    }
    visit(stage, rows);
    done[stage] = rows.end;
  }
}

// Makes the rows that a step reads, looking through the stages that it makes as it goes.
void Schedule::make_outer_sources(int stage, Range rows, std::vector<int64_t>& done,
                                  const Visit& visit) const {
  for (size_t k = 0; k < stages_[stage].read_count(); ++k) {
    const auto [source, range] = stages_[stage].read(k, kY, rows);
    if (range.empty() || range.end <= done[source]) continue;
    traits_[source].window_rows > 0
        ? make_outer_sources(source, {done[source], range.end}, done, visit)
        : make_rows(source, range.end, done, visit);
  }
}

std::vector<int64_t> Schedule::rows_held() const {
  std::vector<int64_t> held(stages_.size());
  play([&](int stage, Range rows, int64_t first_needed) {
    const int64_t window = traits_[stage].window_rows;
    held[stage] = window > 0 ? window : std::max(held[stage], rows.end - first_needed);
  });
  return held;
}

void Schedule::play(const std::function<void(int, Range, int64_t)>& visit) const {
  // For each stage, the first row that each of its readers still needs.
  std::vector<std::vector<int64_t>> first_needed(stages_.size());
  std::vector<std::vector<size_t>> slots(stages_.size());
  for (size_t i = 0; i < stages_.size(); ++i) {
    for (size_t k = 0; k < stages_[i].read_count(); ++k) {
      const Read read = stages_[i].read(k, kY, rows_[i]);
      slots[i].push_back(first_needed[read.stage].size());
      if (!read.range.empty()) first_needed[read.stage].push_back(read.range.begin);
    }
  }
  play([&](int stage, Range rows) {
    int64_t first = rows.begin;
    for (const int64_t needed : first_needed[stage]) first = std::min(first, needed);
    visit(stage, rows, first);

    const Range remaining{rows.end, rows_[stage].end};
    for (size_t k = 0; k < stages_[stage].read_count(); ++k) {
      const Read read = stages_[stage].read(k, kY, remaining.empty() ? rows : remaining);
      if (read.range.empty()) continue;
      first_needed[read.stage][slots[stage][k]] = remaining.empty() ? INT64_MAX : read.range.begin;
    }
  });
}

}  // namespace flatout::stream
