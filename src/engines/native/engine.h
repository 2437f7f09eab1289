#pragma once

#include "engines/session.h"

namespace flatout::engines::native {

Engine engine();

// This many threads' fp32 multiply-adds, and their copying through memory.
records::Peak measure_peak(int threads);
// The same arithmetic, for about `seconds`: a yardstick for the machine's present speed.
double measure_flops_per_second(int threads, double seconds);

}  // namespace flatout::engines::native
