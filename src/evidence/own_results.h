#pragma once

#include <filesystem>

#include "records/bench_record.h"

namespace flatout::evidence {

// What `bench --json` printed, as far as comparisons need it. Throws Error, naming the file.
records::BenchRecord read_own_results(const std::filesystem::path& path);

}  // namespace flatout::evidence
