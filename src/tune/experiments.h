#pragma once

#include "records/finding.h"
#include "tune/search.h"

// Each cause is tested by changing one thing, with both sides in the same rounds.
namespace flatout::tune {

struct Circumstances {
  std::vector<std::string> model_precisions;
  double allowed_cores = 0;  // By affinity and quota.
  int machine_cores = 0;
  records::Load load;
};

// Adds to `findings` as it goes, for as long as the trials have time.
void find_causes(Trials& trials, const Search& search, const Circumstances& circumstances,
                 records::Findings& findings);

}  // namespace flatout::tune
