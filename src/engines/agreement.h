#pragma once

#include "records/result.h"

namespace flatout::engines {

// The outputs of several calls.
using Answers = std::vector<Tensors>;

// The error that rounding in this precision may cause.
double tolerance_for(std::string_view precision);

// `got` has one call or more, of `batch` items each, and `expected` at least as many. Outputs of
// other sizes give an infinite error. With `picks`, as for a detector, values may come in any
// order, and a few at the cut-off may be on one side only.
records::Agreement agreement_of(const Answers& got, const Answers& expected, int64_t batch,
                                double tolerance = 0, bool picks = false);

}  // namespace flatout::engines
