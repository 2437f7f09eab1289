#include "evidence/files.h"

#include <fmt/ranges.h>

#include "core/file.h"
#include "core/quoting.h"
#include "core/text_file.h"
#include "evidence/companions.h"
#include "evidence/json_text.h"
#include "evidence/readers.h"
#include "evidence/text/lines.h"
#include "evidence/timelines/database.h"

namespace flatout::evidence {
namespace {

namespace fs = std::filesystem;
using records::Evidence;

constexpr int64_t kMostTextBytes = 512 * kMegabyte;
constexpr int64_t kMostJsonBytes = 256 * kMegabyte;
constexpr size_t kMostFiles = 10000;

Error foreign() {
  return Error(
      "is none of what explain reads: a profiler's trace, a benchmark tool's log or report, or a "
      "table with a header such as 'batch,latency_ms'");
}

std::string read_database(const fs::path& path, Evidence& evidence) {
  const Database database(path);
  if (database.has_table("StringIds")) {
    read_nsight(database, path, evidence);
    return "Nsight Systems";
  }
  if (!database.has_table("StringTable"))
    throw Error("is a database, but not one from Nsight Systems or nvprof");
  read_nvprof_database(database, evidence);
  return "nvprof database";
}

std::string read_json(const std::string& text, Evidence& evidence) {
  if (!is_shallow_json(text)) throw foreign();
  try {
    const auto document = nlohmann::json::parse(text);
    if (read_own_json(document, evidence)) return "flatout";
    if (read_trtexec_json(document, evidence)) return "trtexec export";
    if (read_benchmark_app_json(document, evidence)) return "benchmark_app report";
  } catch (const nlohmann::json::exception& error) {
    throw Error("is cut short or damaged: {}", cause_of(error));
  }
  throw foreign();
}

std::string read_text(std::string text, const fs::path& path, Evidence& evidence) {
  const Lines lines = plain_lines(text);
  std::vector<std::string> formats;
  if (read_nvprof_text(lines, path, evidence)) formats.emplace_back("nvprof output");
  if (read_trtexec_log(lines, evidence)) formats.emplace_back("trtexec log");
  if (read_benchmark_app_log(lines, evidence)) formats.emplace_back("benchmark_app output");
  if (read_tflite_log(lines, evidence)) formats.emplace_back("TFLite log");
  if (read_tegrastats(lines, evidence)) formats.emplace_back("tegrastats");
  if (formats.empty() && read_table(lines, evidence)) return "table";
  if (formats.empty()) throw foreign();
  return fmt::to_string(fmt::join(formats, ", "));
}

void refuse_packed(std::string_view start, const fs::path& path) {
  if (start.starts_with("NVIDIA Tegra Profiler Report") || path.extension() == ".nsys-rep" ||
      path.extension() == ".qdrep") {
    throw Error(
        "only Nsight Systems reads its own reports. Export it: nsys export --type sqlite {}",
        shell_word(path.string()));
  }
  if (start.starts_with("PK\3\4") || start.starts_with("\xd0\xcf\x11\xe0"))
    throw Error("is a workbook or an archive. Save the sheet as CSV, or unpack it");
}

// Returns the name of its format.
std::string read_by_content(const fs::path& path, Evidence& evidence) {
  static const Pattern json_start(R"(^(?:\xef\xbb\xbf)?\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[{\]]|$)))");
  static const Pattern ort_profile(R"re(^\W*"[^\]]*"cat"\s*:\s*"(?:Session|Node)")re");
  static const Pattern trace(R"re("(?:traceEvents|deviceProperties|schemaVersion|ph)"\s*:)re");
  Input input(path);
  const std::string start = input.start(1 << 16);
  refuse_packed(start, path);
  if (start.starts_with("SQLite format 3")) {
    if (input.is_zipped()) throw Error("is a zipped database. Unzip it first");
    return read_database(path, evidence);
  }
  if (json_start.finds(start) && ort_profile.finds(start)) {
    read_ort_run(input, evidence);
    return "ONNX Runtime profile";
  }
  if (json_start.finds(start) && trace.finds(start)) {
    read_kineto(input, evidence);
    return "PyTorch trace";
  }
  const std::string opening = as_utf8(start.substr(0, 256));
  if (json_start.finds(opening)) return read_json(as_utf8(input.all(kMostJsonBytes)), evidence);
  // A serial console leaves a stray zero or two in a log.
  if (std::ranges::count(opening, '\0') > 4) throw foreign();
  return read_text(as_utf8(input.all(kMostTextBytes)), path, evidence);
}

template <class Item>
void move_into(std::vector<Item>& all, std::vector<Item>& items, const std::string& file) {
  for (Item& item : items) {
    if constexpr (requires { item.file; }) item.file = file;
    all.push_back(std::move(item));
  }
}

void read_file(const fs::path& path, Evidence& all) {
  File::open_input(path);
  Evidence own;
  try {
    all.sources.push_back({path, read_by_content(path, own)});
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
  for (std::string& note : own.notes) note.insert(0, path.string() + ": ");
  for (const records::Finding& finding : own.findings) all.stored_ids[path].insert(finding.id);
  move_into(all.timelines, own.timelines, path);
  move_into(all.summaries, own.summaries, path);
  move_into(all.runs, own.runs, path);
  move_into(all.sharings, own.sharings, path);
  move_into(all.boards, own.boards, path);
  move_into(all.findings, own.findings, path);
  move_into(all.notes, own.notes, path);
}

std::set<fs::path> files_under(const fs::path& folder) {
  std::set<fs::path> files;
  for (fs::recursive_directory_iterator entry(folder,
                                              fs::directory_options::skip_permission_denied);
       entry != fs::recursive_directory_iterator(); ++entry) {
    std::error_code is_dangling;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(is_dangling)) {
      files.insert(entry->path());
    }
    if (files.size() > kMostFiles)
      throw Error("{}: holds over {} files; name those to read", folder.string(), kMostFiles);
  }
  return files;
}

}  // namespace

Evidence read_evidence(const std::vector<fs::path>& paths) {
  Evidence evidence;
  // A trace that is named twice would seem to be two processes.
  std::set<fs::path> seen;
  const auto read_once = [&](const fs::path& path) {
    std::error_code is_missing;
    if (seen.insert(fs::canonical(path, is_missing)).second || is_missing)
      read_file(path, evidence);
  };
  for (const fs::path& path : paths) {
    std::error_code is_missing;
    if (!fs::is_directory(path, is_missing)) {
      read_once(path);
      continue;
    }
    for (const fs::path& file : files_under(path)) {
      try {
        read_once(file);
      } catch (const Error& error) {
        evidence.notes.push_back(std::string("left out ") + error.what());
      }
    }
  }
  if (evidence.sources.empty()) {
    throw Error("{}: holds nothing that explain reads{}", paths.front().string(),
                evidence.notes.empty() ? "" : "; it " + evidence.notes.front());
  }
  join_companions(evidence.runs);
  return evidence;
}

std::vector<records::Run> read_tool_output(std::string text) {
  const Lines lines = plain_lines(text);
  Evidence evidence;
  for (const auto read : {read_trtexec_log, read_benchmark_app_log, read_tflite_log})
    read(lines, evidence);
  return evidence.runs;
}

}  // namespace flatout::evidence
