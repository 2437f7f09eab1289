#include "commands/measuring.h"

#include <fmt/ranges.h>

#include "engines/engines.h"

namespace flatout::commands {
namespace {

using Kind = records::Load::Kind;

// Looks only for the engines that a model needs, and for each once.
class Finder {
 public:
  Finder(measure::Limits limits, std::vector<std::string>& notes)
      : limits_(std::move(limits)), notes_(notes) {}

  std::vector<std::string> usable_for(const graph::ModelFile& model) {
    if (model.format == graph::Format::kTensorRtEngine) return {"trtexec:gpu"};
    std::vector<std::string> targets;
    std::string obstacle;
    for (const engines::Engine& engine : engines::all_engines()) {
      if (!engines::reads(engine, model.format)) continue;
      if (!found_.contains(engine.name)) find(engine);
      for (const records::Device& device : found_[engine.name]) {
        if (device.may_be_chosen()) targets.push_back(device.target);
        if (obstacle.empty() && !device.usable()) obstacle = device.missing + "; " + device.remedy;
      }
    }
    if (targets.empty()) {
      throw Error("{}: no engine here reads {}: {}", model.path, name_of(model.format), obstacle);
    }
    return targets;
  }

 private:
  void find(const engines::Engine& engine) {
    found_[engine.name] = measure::find_devices({&engine, 1}, limits_);
    for (const records::Device& device : found_[engine.name]) {
      // What is only not installed has a remedy, and needs no word.
      if (!device.usable() && device.remedy.empty())
        notes_.push_back(fmt::format("{} is left out: {}", device.target, device.missing));
    }
  }

  measure::Limits limits_;
  std::vector<std::string>& notes_;
  std::map<std::string_view, records::Devices> found_;
};

// A vendor's tool may name a file of its own, which it must then be able to read.
bool can_read(const engines::Target& target, graph::Format format) {
  const engines::Engine& engine = engines::engine_of(target);
  const auto own_file = target.option("file");
  if (!own_file || !engines::tools::is_tool(target)) return engines::reads(engine, format);
  const auto own_format = measure::read_named(*own_file).format;
  if (!engines::reads(engine, own_format))
    throw Error("{}: is {}, which {} does not read", *own_file, name_of(own_format), target.engine);
  return true;
}

}  // namespace

records::Load load_of(const MeasureOptions& options) {
  bool has_streams = std::ranges::any_of(options.streams, [](int64_t count) { return count > 1; });
  for (const std::string& text : options.targets)
    has_streams |= engines::parse_target(text).streams() > 1;
  const Kind closed = has_streams ? Kind::kSaturated : Kind::kSingle;
  const records::Load load{options.load.value_or(options.rate ? Kind::kPaced : closed),
                           options.rate.value_or(0)};
  if (load.has_rate() != options.rate.has_value()) {
    throw UsageError("--load {} {} --rate", load.name(), load.has_rate() ? "needs a" : "takes no");
  }
  if (load.kind == Kind::kSingle && has_streams) {
    throw UsageError("--load single makes one call at a time, and takes no streams");
  }
  return load;
}

measure::Limits limits_of(const MeasureOptions& options) {
  return {options.memory_bytes.value_or(usual_memory_limit_bytes()), options.timeout_seconds,
          options.stop};
}

Field::Field(const MeasureOptions& options) {
  for (const std::string& text : options.targets) engines::engine_of(engines::parse_target(text));
  const measure::Limits limits = limits_of(options);
  Finder finder({available_memory_bytes(), {}, options.stop}, notes);
  for (const std::filesystem::path& path : options.models) {
    if (options.on_progress) options.on_progress("running the reference", 0);
    measure::Workload& workload = workloads.emplace_back(path, options.inputs, limits);
    for (const std::string& note : workload.notes()) {
      notes.push_back(options.models.size() > 1 ? path.string() + ": " + note : note);
    }
    const size_t before = entries.size();
    for (const std::string& text :
         options.targets.empty() ? finder.usable_for(workload.model()) : options.targets) {
      const engines::Target target = engines::parse_target(text);
      if (can_read(target, workload.model().format)) entries.push_back({&workload, text, target});
    }
    if (entries.size() == before) {
      throw Error("{}: is {}, which {} does not read", path.string(),
                  name_of(workload.model().format), fmt::join(options.targets, " or "));
    }
  }
  if (std::ranges::any_of(entries, engines::tools::is_tool, &Entry::target))
    notes.emplace_back(
        "a vendor's tool feeds the model its own data, and its outputs are not checked");
  for (const std::string& text : options.targets) {
    if (std::ranges::count(entries, text, &Entry::asked) > 0) continue;
    throw Error("{}: is {}, which {} does not read", workloads[0].model().path,
                name_of(workloads[0].model().format), text);
  }
}

std::string failure_of(const records::Results& results, const MeasureOptions& options) {
  for (const records::Result& failed : results) {
    if (failed.error.empty()) continue;
    const bool has_stand_in = std::ranges::any_of(results, [&](const records::Result& other) {
      return other.is_measured() && other.model == failed.model &&
             (options.targets.empty() || other.target == failed.target);
    });
    if (!has_stand_in) return fmt::format("{}: {}: {}", failed.model, failed.target, failed.error);
  }
  if (std::ranges::none_of(results, &records::Result::is_measured) ||
      std::ranges::any_of(
          results, [](const auto& result) { return result.is_measured() && result.is_right(); }))
    return "";
  return results.front().model + ": no target gave the reference's outputs";
}

}  // namespace flatout::commands
