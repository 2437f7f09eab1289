#pragma once

#include <filesystem>

#include "records/evidence.h"

namespace flatout::evidence {

// Reads files of any known format, told by their content, and all such files under folders. Throws
// Error, naming the file; of those in a folder, one that can't be read only gets a note.
records::Evidence read_evidence(const std::vector<std::filesystem::path>& paths);

// The runs in what trtexec, benchmark_app or benchmark_model printed.
std::vector<records::Run> read_tool_output(std::string text);

}  // namespace flatout::evidence
