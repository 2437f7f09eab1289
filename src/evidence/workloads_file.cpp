#include "evidence/workloads_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <set>

#include "core/error.h"
#include "core/text_file.h"

namespace flatout::evidence {
namespace {

using records::WorkloadEntry;

constexpr size_t kMostWorkloads = 8;

std::string text_of(const toml::node& value) {
  if (const auto* text = value.as_string()) return text->get();
  if (!value.is_number()) throw UsageError("it must be a text or a number");
  return fmt::to_string(value.value_or(0.0));
}

std::vector<std::string> texts_of(const toml::node& value) {
  if (!value.is_array()) return {text_of(value)};
  std::vector<std::string> texts;
  for (const toml::node& item : *value.as_array()) texts.push_back(text_of(item));
  return texts;
}

double time_of(const toml::node& value) { return parse_time_with_unit(text_of(value)); }

void take(const std::string& key, const toml::node& value, WorkloadEntry& entry) {
  if (key == "name") {
    entry.name = text_of(value);
  } else if (key == "model") {
    entry.model = text_of(value);
  } else if (key == "on") {
    entry.target = text_of(value);
  } else if (key == "shape") {
    entry.shapes = texts_of(value);
    if (value.is_homogeneous(toml::node_type::integer))
      entry.shapes = {fmt::to_string(fmt::join(entry.shapes, "x"))};
  } else if (key == "batch") {
    entry.batch = parse_count(text_of(value), 1 << 24);
  } else if (key == "rate") {
    entry.rate = parse_rate(text_of(value));
  } else if (key == "deadline") {
    entry.deadline_seconds = time_of(value);
  } else if (key == "start_up") {
    entry.lead_seconds = time_of(value);
  } else if (key == "long_running") {
    if (!value.is_boolean()) throw UsageError("it must be true or false");
    entry.is_long_running = value.value_or(false);
  } else if (key == "command") {
    entry.command = texts_of(value);
    if (value.is_array() && std::ranges::any_of(*value.as_array(), &toml::node::is_floating_point))
      throw UsageError("a fraction in it needs quotes, to be passed as it is written");
    if (!value.is_array() || entry.command.empty() ||
        (entry.command.size() == 1 && contains(entry.command[0], " ") &&
         !contains(entry.command[0].substr(0, entry.command[0].find(' ')), "/")))
      throw UsageError(
          R"(it must be a list with an item for each argument, such as ["python3", "job.py"] or ["sh", "-c", "a | b"])");
  } else {
    throw UsageError(
        "the keys are name, model, on, shape, batch, rate, deadline, command, long_running and "
        "start_up; settings go in the target, as in on = \"ort:cpu,threads=1\"");
  }
}

const char* fault_in(const WorkloadEntry& entry) {
  if (entry.model.empty() == entry.command.empty()) return "needs either a model or a command";
  if (entry.model.empty() && (!entry.target.empty() || entry.batch || !entry.shapes.empty()))
    return "is a command, so it takes no on, batch or shape";
  if (entry.is_long_running && (entry.command.empty() || entry.rate || entry.deadline_seconds))
    return "is long-running, so it needs a command, and has no rate or deadline";
  return entry.deadline_seconds && !entry.rate ? "has a deadline, so it needs a rate" : nullptr;
}

WorkloadEntry read_entry(const toml::table& table, const std::filesystem::path& folder) {
  WorkloadEntry entry;
  for (const auto& [key, value] : table) {
    try {
      take(lower_case(key.str()), value, entry);
    } catch (const UsageError& error) {
      throw Error("line {}: {}: {}", value.source().begin.line, key.str(), error.what());
    }
  }
  if (const char* fault = fault_in(entry))
    throw Error("line {}: this workload {}", table.source().begin.line, fault);
  if (entry.name.empty())
    entry.name =
        std::filesystem::path(entry.model.empty() ? entry.command.front() : entry.model).stem();
  if (!entry.model.empty()) entry.model = folder / entry.model;
  return entry;
}

std::vector<WorkloadEntry> read_entries(const toml::table& document,
                                        const std::filesystem::path& folder) {
  const toml::array* tables = document["workload"].as_array();
  if (tables == nullptr || !tables->is_array_of_tables() || document.size() > 1)
    throw Error("must hold only tables that each start with [[workload]]");
  if (tables->size() < 2 || tables->size() > kMostWorkloads)
    throw Error("has {}; a mix takes 2 to {}", counted(std::ssize(*tables), "workload"),
                kMostWorkloads);
  std::vector<WorkloadEntry> entries;
  std::set<std::string> names;
  for (const toml::node& table : *tables) {
    const WorkloadEntry& entry = entries.emplace_back(read_entry(*table.as_table(), folder));
    if (!names.insert(entry.name).second)
      throw Error("line {}: two workloads are named '{}'; give each a name of its own",
                  table.source().begin.line, entry.name);
  }
  return entries;
}

const char* advice_on(std::string_view fault) {
  if (contains(fault, "redefine existing table")) return "; each workload starts with [[workload]]";
  if (contains(fault, "escape sequence")) return "; a text with backslashes needs single quotes";
  for (const char* not_in_a_value : {"root table", "table header", "space or tab"}) {
    if (contains(fault, not_in_a_value)) return "";
  }
  return R"(; texts and times need quotes, as in deadline = "15ms")";
}

}  // namespace

std::vector<WorkloadEntry> read_workloads(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, kMegabyte / 16);
  try {
    return read_entries(toml::parse(text), path.parent_path());
  } catch (const toml::parse_error& error) {
    throw Error("{}: line {}: {}{}", path.string(), error.source().begin.line, error.description(),
                advice_on(error.description()));
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace flatout::evidence
