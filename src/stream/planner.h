#pragma once

#include "core/budget.h"
#include "stream/schedule.h"

namespace flatout::stream {

// How to cut the result into rectangles: slabs from the top, and each slab's bands from the left.
struct Plan {
  Size rectangle{};
  Step step;
  double memory_bytes = 0;  // The stages' rows, and the rows of both files that are held.
  double ns = 0;            // Roughly, on one core.
};

// The plan for `wanted` of the last stage that best weighs time against memory, among those that
// fit the budget; if none does, the smallest. A `rectangle` that is given is kept. `step_sizes`
// fall.
Plan make_plan(const Stages& stages, std::span<const Traits> traits, Rect wanted,
               std::span<const double> step_sizes, const Budget& budget,
               std::optional<Size> rectangle);

// The arithmetic that rectangles of this size do, over the arithmetic that `wanted` needs.
double work_factor(const Stages& stages, std::span<const Traits> traits, Rect wanted,
                   Size rectangle);

}  // namespace flatout::stream
