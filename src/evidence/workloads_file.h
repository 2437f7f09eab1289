#pragma once

#include <filesystem>

#include "records/mix_record.h"

namespace flatout::evidence {

// The [[workload]] tables of a TOML file; docs/mix.md describes them. Models' paths count from the
// file's folder. Throws Error, naming the file and the line.
std::vector<records::WorkloadEntry> read_workloads(const std::filesystem::path& path);

}  // namespace flatout::evidence
