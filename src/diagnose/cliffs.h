#pragma once

#include "records/finding.h"
#include "records/plan.h"
#include "records/result.h"

// Sizes at which a call takes far longer than at the sizes around them.
namespace flatout::diagnose {

struct SweepPoint {
  int64_t size = 0;  // A batch, or a tile's side.
  double work = 0;   // What time grows in proportion to: items, or pixels.
  double seconds = 0;
  double spread = 0;  // Half its interval, as a share of it; 0 if that isn't known.
};
using Sweep = std::vector<SweepPoint>;

// Sorted by size, with the repeats of a size reduced to the fastest.
Sweep tidied(Sweep sweep);

// The time that its nearest neighbours, other than the sorted `slow` ones, imply for point `index`
// of a tidy sweep.
double trend_at(const Sweep& sweep, size_t index, const std::vector<int64_t>& slow);

// The sizes of a tidy sweep that stand out from its trend and its noise.
std::vector<int64_t> outliers(const Sweep& sweep);

// The simplest rule that holds for the `slow` sizes and for none of the others.
records::Cliffs rule_for(const Sweep& sweep, std::vector<int64_t> slow);

// For a sweep that can't be measured again: only what a rule, or its sheer size, sets apart from
// noise.
records::Cliffs find_cliffs(const Sweep& sweep);

// `batch-cliff`, or with `of_tiles` `size-cliff`. `cause` is what a comparison of layers showed.
records::Finding describe_cliffs(const Sweep& sweep, const records::Cliffs& cliffs,
                                 const std::string& label, bool of_tiles = false,
                                 const std::string& cause = "");

// What differs between the layers of a slow call and those of a usual one. The slow call does
// `work_ratio` times the work.
std::string what_changed(const records::Profile& slow, const records::Profile& usual,
                         double work_ratio);

}  // namespace flatout::diagnose
