#pragma once

#include "commands/measuring.h"
#include "records/mix_record.h"

namespace flatout::commands {

// The one "model" may be a TOML file of workloads. A stop gives what has been measured. Throws
// UsageError, Cancelled or Error.
records::MixRecord mix(const MeasureOptions& options);

// The models that such a file names; none for a model.
std::vector<std::filesystem::path> models_in(const std::filesystem::path& path);

}  // namespace flatout::commands
