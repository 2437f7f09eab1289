#pragma once

#include "pipeline/input_rows.h"

namespace flatout::pipeline {

// A band's values at two percentiles of the samples that aren't hidden, interpolated as NumPy does.
// Exact, in one pass over the image, or two for floats. Leaves `rows` rewound. Throws Error.
std::vector<ValueRange> find_percentiles(InputRows& rows, const std::vector<int64_t>& bands,
                                         std::array<double, 2> percents);

}  // namespace flatout::pipeline
