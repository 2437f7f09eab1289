#pragma once

#include "engines/target.h"
#include "pipeline/samples.h"
#include "records/result.h"
#include "records/run_record.h"

// What the user should know about a run.
namespace flatout::pipeline {

struct Written {
  const image::ImageInfo& input;
  const image::ImageInfo& output;
  image::Format format;
  const Conventions& conventions;
  Losses losses;
};

// Throws Error if the output is worthless: it has overflowed a narrow precision, or its labels
// don't fit.
void note_losses(const Written& written, const std::optional<records::Placement>& placement,
                 records::RunRecord& record);
void note_placement(const records::Placement& placement,
                    const std::vector<engines::Target>& targets, records::RunRecord& record);

}  // namespace flatout::pipeline
