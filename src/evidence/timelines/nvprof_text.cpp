#include <cmath>

#include "evidence/readers.h"
#include "evidence/text/cells.h"
#include "evidence/text/lines.h"
#include "evidence/timelines/builder.h"

namespace flatout::evidence {
namespace {

using records::kNoCorrelation;
using records::WorkKind;

// One row of any of nvprof's tables.
struct PrintedRow {
  std::string name;
  std::optional<double> start_seconds;  // In traces.
  double seconds = 0;
  int64_t count = 0;  // In summaries.
  std::string type;
  std::string device;
  std::optional<int64_t> stream;
  int64_t context = 0;
  int64_t correlation = kNoCorrelation;
  double bytes = 0;
  bool is_pageable = false;
};

double bytes_of(double number, std::string_view unit) {
  const size_t power = std::string_view("BKMGT").find(unit.substr(0, 1));
  return power == std::string_view::npos ? 0 : std::ldexp(number, 10 * static_cast<int>(power));
}

std::optional<PrintedRow> aligned_row(std::string_view line) {
  static const Pattern summary(
      R"(^\W*([A-Za-z][A-Za-z ]*:)?\s*[\d.]+%\s+{n}([num]?s)\s+(\d+)(?:\s+[\d.]+[num]?s){0,3}\s+(.+))");
  static const Pattern trace(R"(^\W*{n}([num]?s)\s+{n}([num]?s)\s+(.+))");
  static const Pattern place(R"(^(?:[-(].*?)  +(\S+(?: \S+)*)  +(\d+)  +(\d+)  +(?:.*  )?(.+))");
  static const Pattern size(R"({n}([KMGT]?B)\s+[\d.]+[KMGT]?B/s)");
  if (const auto match = summary.find(line)) {
    return PrintedRow{
        match->text(5), {}, match->seconds(2).value_or(0), match->count(4), match->text(1)};
  }
  const auto match = trace.find(line);
  if (!match) return std::nullopt;
  const std::string_view rest = trimmed((*match)[5]);
  PrintedRow row{
      std::string(trimmed(rest.substr(std::min(rest.find_first_not_of("- "), rest.size())))),
      match->seconds(1).value_or(0), match->seconds(3).value_or(0)};
  if (const auto where = place.find(rest)) {
    row.device = where->text(1);
    row.context = where->count(2);
    row.stream = where->count(3);
    row.name = where->text(4);
    row.is_pageable = contains(rest, " Pageable ");
    if (const auto moved = size.find(rest))
      row.bytes = bytes_of(moved->positive(1).value_or(0), (*moved)[2]);
  }
  return row;
}

// Its header is followed by a row of units.
class CsvTable {
 public:
  explicit CsvTable(Cells headings) : headings_(std::move(headings)) {}

  std::optional<PrintedRow> row(Cells cells) {
    if (cells.size() < 3) return std::nullopt;
    cells_ = std::move(cells);
    if (units_.empty()) units_ = cells_;
    const bool is_trace = std::ranges::count(headings_, "Start") > 0;
    const auto duration = seconds(is_trace ? "Duration" : "Time");
    if (!duration) return std::nullopt;
    PrintedRow row{cell("Name"), seconds("Start"), *duration,      whole("Calls").value_or(0),
                   cell("Type"), cell("Device"),   whole("Stream")};
    row.context = whole("Context").value_or(0);
    row.correlation = whole("Correlation_ID").value_or(kNoCorrelation);
    row.bytes = bytes_of(number_in(cell("Size")).value_or(0), in(units_, "Size"));
    row.is_pageable = cell("SrcMemType") == "Pageable" || cell("DstMemType") == "Pageable";
    return row;
  }

 private:
  std::string in(const Cells& cells, std::string_view heading) const {
    const size_t column = std::ranges::find(headings_, heading) - headings_.begin();
    return column < std::min(cells.size(), headings_.size()) ? cells[column] : "";
  }
  std::string cell(std::string_view heading) const { return in(cells_, heading); }
  std::optional<int64_t> whole(std::string_view heading) const {
    const auto number = number_in(cell(heading));
    return number >= 0 && number < 1e15 ? std::optional(std::llround(*number)) : std::nullopt;
  }
  std::optional<double> seconds(std::string_view heading) const {
    const auto number = number_in(cell(heading));
    const auto unit = seconds_per(in(units_, heading));
    return number >= 0 && unit ? std::optional(*number * *unit) : std::nullopt;
  }

  Cells headings_;
  Cells units_;
  Cells cells_;
};

// Without correlations, the calls that copy and launch are matched to the work in order, as far
// as the counts agree.
void match_in_order(std::vector<PrintedRow>& rows) {
  std::ranges::stable_sort(rows, {}, &PrintedRow::start_seconds);
  std::array<std::vector<PrintedRow*>, 2> calls;
  std::array<std::vector<PrintedRow*>, 2> work;
  for (PrintedRow& row : rows) {
    const WorkKind kind = kind_by_name(row.name);
    row.correlation = row.stream ? kNoCorrelation : &row - rows.data();
    if (row.stream && kind != WorkKind::kFill) work.at(is_copy(kind) ? 1 : 0).push_back(&row);
    if (!row.stream && contains(row.name, "Launch")) calls[0].push_back(&row);
    if (!row.stream && contains(row.name, "Memcpy")) calls[1].push_back(&row);
  }
  for (size_t kind = 0; kind < calls.size(); ++kind) {
    for (size_t i = 0; calls.at(kind).size() == work.at(kind).size() && i < work.at(kind).size();
         ++i)
      work.at(kind)[i]->correlation = calls.at(kind)[i]->correlation;
  }
}

// What nvprof printed for one process.
struct Report {
  int64_t process = 0;
  std::string program;
  std::vector<PrintedRow> trace;
  records::Usage summary;
  std::string section;

  void add(PrintedRow row) {
    static const Pattern call_name(R"(^cu(?:da)?[A-Z]\w*$)");
    if (row.start_seconds) return trace.push_back(std::move(row));
    if (!row.type.empty()) section = row.type;
    if (section.starts_with("API") || (section.empty() && call_name.finds(row.name))) {
      summary.calls.push_back({row.name, row.count, row.seconds});
    } else if (section.empty() || section.starts_with("GPU")) {
      summary.work.push_back({row.name, kind_by_name(row.name), row.count, row.seconds});
      summary.busy_seconds += row.seconds;
    }
  }

  void add_timeline(const std::string& file, records::Evidence& evidence) {
    static const Pattern numbered(R"(^(.*) \[\d+\]$)");
    if (std::ranges::any_of(trace, [](const PrintedRow& row) { return row.correlation < 0; }))
      match_in_order(trace);
    TimelineBuilder builder;
    // Each process's times count from its own start.
    records::Timeline common{.process = process,
                             .program = program,
                             .clock = fmt::format("{} {}", file, evidence.timelines.size())};
    std::map<std::string, int64_t> devices;
    for (const PrintedRow& row : trace) {
      const Range time = time_range(1e9 * *row.start_seconds, 1e9 * row.seconds);
      if (!row.stream) {
        const int32_t name = builder.name(row.name.substr(0, row.name.find(' ')));
        builder.add_call(process, {time, row.correlation, name});
        continue;
      }
      const int32_t stream = builder.stream({process, row.context, *row.stream});
      const int64_t device = devices.try_emplace(row.device, devices.size()).first->second;
      builder.stream_at(stream).device = device;
      common.gpus[device].name = row.device;
      const auto plain = numbered.find(row.name);
      builder.add_work({time, row.correlation, std::llround(std::clamp(row.bytes, 0.0, 1e15)),
                        builder.name(plain ? (*plain)[1] : row.name), stream,
                        kind_by_name(row.name), row.is_pageable});
    }
    std::ranges::move(std::move(builder).finish(common, 0), std::back_inserter(evidence.timelines));
  }

  void finish(const std::string& file, records::Evidence& evidence) {
    const bool has_work =
        std::ranges::any_of(trace, [](const PrintedRow& row) { return row.stream.has_value(); });
    const bool has_summary = !summary.work.empty() || !summary.calls.empty();
    if (has_work || (!trace.empty() && !has_summary)) add_timeline(file, evidence);
    // A trace of the device alone is still completed by a summary of the calls.
    if (has_summary && (!has_work || (!summary.work.empty() && !summary.calls.empty()))) {
      summary.process = process;
      summary.program = program;
      evidence.summaries.push_back(std::move(summary));
    }
    *this = {};
  }
};

}  // namespace

bool read_nvprof_text(const Lines& lines, const std::string& file, records::Evidence& evidence) {
  static const Pattern header(
      R"re(Start"?[\s,]+"?Duration"?[\s,]+"?(?:Grid|Name|Size|Device)|Time\(%\)"?[\s,]+"?Time"?[\s,]+"?Calls)re");
  static const Pattern application(R"(==(\d+)== Profiling application: (\S+))");
  static const Pattern section(
      R"(^\W*(?:==+\d*==+ )?(API calls|Profiling result|NVTX result):\s*$)");
  if (!any_line_has(lines, header)) return false;
  Report report;
  std::optional<CsvTable> csv;
  bool is_in_table = false;
  for (const std::string_view line : lines) {
    if (const auto started = application.find(line)) {
      report.finish(file, evidence);
      report = {started->count(1), std::filesystem::path(started->text(2)).filename()};
      is_in_table = false;
    } else if (const auto title = section.find(line)) {
      const bool repeats = (*title)[1] == "Profiling result" && !report.summary.work.empty();
      if (repeats) report.finish(file, evidence);
      report.section = (*title)[1] == "Profiling result" ? "" : title->text(1);
    } else if (header.finds(line)) {
      is_in_table = !report.section.starts_with("NVTX");
      csv = contains(line, ",") ? std::optional(CsvTable(cells_of(line, ','))) : std::nullopt;
    } else if (is_in_table) {
      if (auto row = csv ? csv->row(cells_of(line, ',')) : aligned_row(line))
        report.add(std::move(*row));
    }
  }
  report.finish(file, evidence);
  if (evidence.timelines.empty() && evidence.summaries.empty())
    throw Error("is cut short: nvprof's table has no rows");
  return true;
}

}  // namespace flatout::evidence
