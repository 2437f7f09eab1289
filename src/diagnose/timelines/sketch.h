#pragma once

#include <span>

#include "records/sketch.h"
#include "records/timeline.h"

namespace flatout::diagnose {

// Of the busiest timelines. However long they are, the bars are some tens of thousands: the longest
// stay as they are, and the rest are merged with their neighbours.
std::vector<records::Sketch> sketches_of(std::span<const records::Timeline> timelines);

}  // namespace flatout::diagnose
