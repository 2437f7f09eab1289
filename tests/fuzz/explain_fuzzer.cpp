// Feeds libFuzzer's inputs through all of `explain`: recognition, readers, rules and reports.
#include <fstream>

#include "core/error.h"
#include "core/scratch_folder.h"
#include "diagnose/against.h"
#include "diagnose/explanation.h"
#include "evidence/files.h"
#include "report/explanation.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t count) {
  using namespace flatout;
  static const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "input";
  std::ofstream(path, std::ios::binary).write(bytes, static_cast<std::streamsize>(count));
  try {
    records::Explanation explanation = diagnose::explain(evidence::read_evidence({path}));
    report::to_text(explanation);
    explanation.findings = diagnose::compare_sides(explanation, explanation);
    report::to_json(explanation);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
