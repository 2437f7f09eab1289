#include <cmath>

#include "evidence/tables/sheet.h"
#include "evidence/text/lines.h"

namespace flatout::evidence {
namespace {

using records::Run;
using SheetRow = Sheet::Row;

bool is_cpu(const std::string& device) {
  static const Pattern cpu(
      R"(cpu|xnnpack|cortex|xeon|epyc|ryzen|atom|kryo|core ?i\d|^i[3579]\b|^a[357]\d$|^arm\b|^host$|^none$|^$)");
  return cpu.finds(device);
}

// The settings of each row. A spreadsheet's merged cells leave all but the first of theirs empty.
class Settings {
 public:
  explicit Settings(const Sheet& sheet) : sheet_(sheet) {
    for (const Role role : {Role::kModel, Role::kSize, Role::kPhase, Role::kDevice,
                            Role::kPrecision, Role::kBatch, Role::kThreads, Role::kStreams}) {
      if (const auto columns = sheet.columns_for(role); !columns.empty())
        columns_[role] = columns.front();
    }
  }

  Run next(const SheetRow& row) {
    static const Pattern with_threads(
        R"(^(.*?)[\s,(_-]*(?:(\d+) ?(?:threads?|cores?|t)|x(\d+))\)?$)");
    Run run{.result = {.model = carried(row, Role::kModel),
                       .target = lower_case(carried(row, Role::kDevice))},
            .tool = "table"};
    records::Result& result = run.result;
    result.streams = count(row, Role::kStreams).value_or(1);
    result.placement.precision = lower_case(carried(row, Role::kPrecision));
    // "GPU" may stand among the numbers of threads.
    static const Pattern device(R"((?i)^(?:i?gpu|npu|dla\d?|tpu|dsp|nnapi)\b)");
    if (columns_.contains(Role::kThreads) && device.finds(row.cells[columns_[Role::kThreads]])) {
      result.target = lower_case(row.cells[columns_[Role::kThreads]]);
    } else {
      result.placement.threads = count(row, Role::kThreads).value_or(0);
    }
    if (const std::string size = carried(row, Role::kSize); !size.empty())
      result.model += (result.model.empty() ? "size " : " at ") + size;
    if (const auto named = with_threads.find(result.target); named && is_cpu(named->text(1))) {
      result.placement.threads = named->count(2) + named->count(3);
      result.target = named->text(1);
    }
    if (const auto batch = count(row, Role::kBatch)) batch_ = batch;
    result.batch = batch_.value_or(1);
    if (columns_.contains(Role::kBatch) && row.cells[columns_[Role::kBatch]].empty() &&
        columns_.size() == 1)
      throw sheet_.fault(row, columns_[Role::kBatch], "is empty, in a row that has figures");
    return run;
  }

 private:
  std::string carried(const SheetRow& row, Role role) {
    if (columns_.contains(role) && !row.cells[columns_[role]].empty())
      last_[role] = first_spelling(row.cells[columns_[role]]);
    return last_[role];
  }
  // People type one name as "CNN", "cnn" and "cnn.".
  const std::string& first_spelling(const std::string& name) {
    const std::string bare = name.substr(0, name.find_last_not_of(". ") + 1);
    return spellings_.try_emplace(lower_case(bare), bare).first->second;
  }
  std::optional<int> count(const SheetRow& row, Role role) {
    return columns_.contains(role) ? sheet_.count(row, columns_[role]) : std::nullopt;
  }

  const Sheet& sheet_;
  std::map<Role, size_t> columns_;
  std::map<Role, std::string> last_;
  std::map<std::string, std::string> spellings_;
  std::optional<int> batch_;
};

void set_figure(const Sheet& sheet, size_t column, const Sheet::Figure& figure, Run& run) {
  const auto batch = static_cast<double>(run.result.batch);
  const bool is_of_items = figure.counts == Column::Counts::kItems;
  if (!figure.is_rate)
    return run.set_figures(figure.value * (is_of_items ? batch : 1), std::nullopt);
  if (figure.counts == Column::Counts::kUnknown && batch > 1) {
    throw Error(
        "the column '{0}' may count items or batches; name it '{0} (images/s)' or '{0} (qps)'",
        sheet.columns()[column].heading);
  }
  run.set_figures(run.result.p50_seconds, figure.value * (is_of_items ? 1 : batch));
}

// Rows of the same settings are repeats, unless a column that has no known meaning tells them
// apart.
void tell_apart(const Sheet& sheet, const std::vector<const SheetRow*>& rows, std::span<Run> runs) {
  const auto has_repeats = [&] {
    std::set<std::string> keys;
    for (const Run& run : runs) {
      const records::Result& result = run.result;
      keys.insert(fmt::format("{}\n{}\n{} {} {} {}", result.model, result.target, result.batch,
                              result.streams, result.placement.threads,
                              result.placement.precision));
    }
    return keys.size() < runs.size();
  };
  for (size_t column = 0; column < sheet.columns().size(); ++column) {
    const Column& described = sheet.columns()[column];
    if (described.role != Role::kOther) continue;
    std::set<std::string> values;
    for (const SheetRow* row : rows) values.insert(row->cells[column]);
    if (values.size() < 2 || 2 * values.size() > rows.size()) continue;
    if (!has_repeats()) return;
    for (size_t i = 0; i < runs.size(); ++i)
      runs[i].result.model += (runs[i].result.model.empty() ? "" : ", ") + described.heading + " " +
                              rows[i]->cells[column];
  }
}

// None unless there is exactly one.
std::vector<size_t> plain_rate_column(const Sheet& sheet) {
  const auto is_plain = [](const Column& column) {
    return column.role == Role::kRate && column.counts != Column::Counts::kUnknown &&
           column.preference > 0;
  };
  if (std::ranges::count_if(sheet.columns(), is_plain) != 1) return {};
  return {static_cast<size_t>(std::ranges::find_if(sheet.columns(), is_plain) -
                              sheet.columns().begin())};
}

void settle_device(const std::string& columns_own, bool outranks_row, records::Result& result) {
  if (result.target.empty() || outranks_row) result.target = columns_own;
  if (result.target.empty() && result.placement.threads > 0) result.target = "cpu";
  if (!is_cpu(result.target)) result.placement.kind = records::DeviceKind::kAccelerator;
}

// With calls in flight together, or stalls, a rate says more than the latency implies.
void add_rate(const Sheet& sheet, const SheetRow& row, size_t column, Run& run) {
  const auto rate = sheet.figure(row, column);
  // Whatever it is called, one over the latency counts calls.
  if (rate &&
      (run.result.batch == 1 || std::abs(rate->value * run.result.call_seconds() - 1) > 0.1))
    set_figure(sheet, column, *rate, run);
}

void read_runs(const Sheet& sheet, records::Evidence& evidence) {
  std::vector<size_t> columns = sheet.columns_for(Role::kLatency);
  const auto rate_column = columns.size() == 1 ? plain_rate_column(sheet) : std::vector<size_t>();
  if (columns.empty()) columns = sheet.columns_for(Role::kRate);
  if (columns.empty()) throw Error("has a column for 'alone' or for 'together', but not both");
  Settings settings(sheet);
  const size_t had = evidence.runs.size();
  std::vector<const SheetRow*> rows;
  int empty_rows = 0;
  for (const SheetRow& row : sheet.rows()) {
    const Run common = settings.next(row);
    const size_t before = rows.size();
    for (const size_t column : columns) {
      const auto figure = sheet.figure(row, column);
      if (!figure) continue;
      Run& run = evidence.runs.emplace_back(common);
      settle_device(sheet.columns()[column].device, columns.size() > 1, run.result);
      set_figure(sheet, column, *figure, run);
      for (const size_t other : rate_column) add_rate(sheet, row, other, run);
      rows.push_back(&row);
    }
    empty_rows += rows.size() == before ? 1 : 0;
  }
  if (empty_rows > 0)
    evidence.notes.push_back("left out " + counted(empty_rows, "row") + " without a figure");
  tell_apart(sheet, rows, std::span(evidence.runs).subspan(had));
}

using Members = std::map<std::string, records::Sharing::Member>;

void add_rate(const Sheet& sheet, const SheetRow& row, size_t column, Role role,
              const std::string& device, Members& members) {
  const auto figure = sheet.figure(row, column);
  if (!figure) throw sheet.fault(row, column, "is missing; each device needs both figures");
  const auto field = role == Role::kAlone ? &records::Sharing::Member::alone_per_second
                                          : &records::Sharing::Member::together_per_second;
  // A board has two DLAs.
  const std::string name = device == "dla" && members["dla"].*field > 0 ? "the other dla" : device;
  if (members[name].*field > 0)
    throw sheet.fault(row, sheet.columns_for(Role::kDevice).front(),
                      "is there twice for one model; number the devices, or name the runs in a "
                      "column 'model'");
  members[name].device = name;
  members[name].*field = figure->is_rate ? figure->value : 1 / figure->value;
}

// A row has both rates, or with a column of phases one.
void read_sharing(const Sheet& sheet, records::Evidence& evidence) {
  const auto phases = sheet.columns_for(Role::kPhase);
  if (sheet.columns_for(Role::kDevice).empty())
    throw Error("has figures for 'alone' and 'together', and needs a column headed 'device' too");
  std::vector<size_t> columns;
  for (const Role role : phases.empty() ? std::array{Role::kAlone, Role::kTogether}
                                        : std::array{Role::kRate, Role::kLatency})
    std::ranges::copy(sheet.columns_for(role), std::back_inserter(columns));
  if (!phases.empty()) columns.resize(1);
  Settings settings(sheet);
  std::map<std::string, Members> members;
  for (const SheetRow& row : sheet.rows()) {
    const records::Result result = settings.next(row).result;
    auto& by_device =
        members[result.model + (result.batch > 1 ? fmt::format(" at batch {}", result.batch) : "")];
    for (const size_t column : columns) {
      const Role role = phases.empty() ? sheet.columns()[column].role
                                       : column_named(row.cells[phases.front()]).role;
      add_rate(sheet, row, column, role, result.target, by_device);
    }
  }
  for (const auto& [model, by_device] : members) {
    records::Sharing& sharing = evidence.sharings.emplace_back(model);
    for (const auto& [name, member] : by_device) {
      if (member.alone_per_second == 0 || member.together_per_second == 0)
        throw Error("'{}' needs a figure both alone and together", name);
      sharing.members.push_back(member);
    }
  }
}

}  // namespace

bool read_table(const Lines& lines, records::Evidence& evidence) {
  const std::vector<Sheet> sheets = Sheet::find_all(lines);
  for (const Sheet& sheet : sheets) {
    const auto has = [&](Role role) { return !sheet.columns_for(role).empty(); };
    const bool is_sharing = has(Role::kPhase) || (has(Role::kAlone) && has(Role::kTogether));
    (is_sharing ? read_sharing : read_runs)(sheet, evidence);
  }
  if (!sheets.empty() && evidence.runs.empty() && evidence.sharings.empty())
    throw Error("is a table with no figures under its header");
  return !sheets.empty();
}

}  // namespace flatout::evidence
