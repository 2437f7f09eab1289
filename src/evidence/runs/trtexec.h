#pragma once

#include "evidence/text/lines.h"
#include "records/evidence.h"

// What trtexec's log and its exports have in common.
namespace flatout::evidence {

// A profile's layer. Its name alone tells a reformat, and on some versions a DLA's part.
records::Layer trtexec_layer(std::string_view name, double seconds);

// Makes `layers` the run's profile. If they show a DLA and nothing else has, also its placement.
void set_trtexec_profile(records::Run& run, records::Layers layers, int calls);

}  // namespace flatout::evidence
