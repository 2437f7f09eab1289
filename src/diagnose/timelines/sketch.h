#pragma once

#include <span>

#include "records/sketch.h"
#include "records/timeline.h"

namespace flatout::diagnose {

// Of the timelines with the most operations. However long they are, the bars are under twenty
// thousand: the longest stay as they are, other work is merged, and other calls are left out.
std::vector<records::Sketch> sketches_of(std::span<const records::Timeline> timelines);

}  // namespace flatout::diagnose
