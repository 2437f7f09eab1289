#include "diagnose/sharing.h"

#include <fmt/ranges.h>

#include <filesystem>
#include <set>

namespace flatout::diagnose {
namespace {

using records::Finding;
using records::Run;
using records::Sharing;
using Runs = std::vector<const Run*>;

// Logs' clocks count whole seconds, so neighbours in time seem to overlap a little.
std::vector<Runs> simultaneous(Runs runs) {
  std::erase_if(runs,
                [](const Run* run) { return !run->timed_during || !run->result.is_measured(); });
  std::ranges::stable_sort(runs, {}, [](const Run* run) { return run->timed_during->begin; });
  std::vector<Runs> groups;
  for (const Run* run : runs) {
    const Run* first = groups.empty() ? nullptr : groups.back().front();
    const Range own = *run->timed_during;
    const Range theirs = first == nullptr ? Range{} : *first->timed_during;
    const int64_t shorter = std::min(own.size(), theirs.size());
    const bool is_copy =
        first != nullptr &&
        first->result.items_per_second.value == run->result.items_per_second.value &&
        first->result.target == run->result.target;
    if (own.within(theirs).size() <= std::max<int64_t>(1000, shorter / 2) || is_copy ||
        first->result.placement.device != run->result.placement.device)
      groups.emplace_back();
    groups.back().push_back(run);
  }
  std::erase_if(groups, [](const Runs& group) { return group.size() < 2; });
  return groups;
}

// With its model's name, and then without. A board's DLAs are alike, but may each have an engine
// file.
std::array<std::string, 2> kinds_of(const Run& run) {
  const std::string& target = run.result.target;
  const std::string kind =
      fmt::format("{} {} {}", target.substr(0, target.find_last_not_of("0123456789") + 1),
                  run.result.batch, run.options);
  std::string model = run.result.model;
  if (const size_t at = lower_case(model).rfind("dla"); at != std::string::npos) model.resize(at);
  return {kind + run.result.model, kind + "~" + model};
}

std::string verdict_of(double ratio, const std::string& best) {
  if (ratio < 0.98)
    return fmt::format("Together the devices are {:.0f}% slower than {} alone", 100 * (1 - ratio),
                       best);
  if (ratio < 1.02) return fmt::format("Together the devices are no faster than {} alone", best);
  return fmt::format("The devices slow each other, and together gain only {:.0f}% over {} alone",
                     100 * (ratio - 1), best);
}

}  // namespace

std::optional<Finding> devices_contend(const Sharing& sharing) {
  if (sharing.members.size() < 2) return std::nullopt;
  const Sharing::Member& best =
      *std::ranges::max_element(sharing.members, {}, &Sharing::Member::alone_per_second);
  double alone = 0;
  double together = 0;
  std::vector<std::string> changes;
  std::vector<std::string> helpers;
  for (const Sharing::Member& member : sharing.members) {
    alone += member.alone_per_second;
    together += member.together_per_second;
    changes.push_back(fmt::format("{} goes from {} to {}", member.device,
                                  format_number(member.alone_per_second),
                                  format_number(member.together_per_second)));
    if (&member != &best) helpers.push_back(member.device);
  }
  if (together > 0.9 * alone) return std::nullopt;
  const double ratio = together / best.alone_per_second;
  const double own_seconds = 1 / best.alone_per_second;
  const double cost_seconds = std::max(0.0, 1 - best.together_per_second / best.alone_per_second) /
                              (together - best.together_per_second);
  // What one helper at its own full rate takes of the best device's time.
  const Sharing::Member& helper = sharing.members[&best == sharing.members.data() ? 1 : 0];
  const double lean = std::min(1.0, cost_seconds * helper.alone_per_second);
  return Finding{
      "devices-contend",
      fmt::format(
          "{}: {} a second against {}. Each query on {} costs {} {}, and it does a whole one "
          "itself in {}. Shared, {}. At its own full rate {} would take {:.0f}% of {}'s time.",
          verdict_of(ratio, best.device), format_number(together),
          format_number(best.alone_per_second), fmt::join(helpers, " or "), best.device,
          format_duration(cost_seconds), format_duration(own_seconds), fmt::join(changes, ", "),
          helper.device, 100 * lean, best.device),
      {{"together_per_second", together},
       {"best_alone_per_second", best.alone_per_second},
       {"ratio", ratio},
       {"cost_per_query_ms", 1e3 * cost_seconds},
       {"own_query_ms", 1e3 * own_seconds},
       {"lean_share", lean},
       {"ceiling_per_second", alone}},
      fmt::format("{} If they did not disturb each other, the ceiling would be {} a second.",
                  ratio < 1.02
                      ? fmt::format("Use {} alone.", best.device)
                      : fmt::format("Use them together if {:.0f}% is worth the longer latency.",
                                    100 * (ratio - 1)),
                  format_number(alone)),
      alone / together - 1};
}

std::optional<Finding> cores_contend(const CoreShortage& shortage) {
  const auto& [wanted, cores, best_alone, together, split] = shortage;
  if (wanted < 1.1 * cores) return std::nullopt;
  Finding finding{
      "cores-contend",
      fmt::format(
          "They compete for the host's cores: alone they keep {:.1f} busy in all, and there {} {}.",
          wanted, cores == 1 ? "is" : "are", cores),
      {{"wanted_cores", wanted},
       {"cores", cores * 1.0},
       {"together_per_second", together},
       {"best_alone_per_second", best_alone}},
      "Use the best one alone."};
  if (!split) return finding;
  finding.summary +=
      fmt::format(" With the cores divided among them they do {} a second instead of {}.",
                  format_number(*split), format_number(together));
  finding.evidence.emplace_back("split_per_second", *split);
  finding.gain = std::max(0.0, *split / together - 1);
  if (*split > 1.03 * std::max(best_alone, together)) {
    finding.advice = "Divide the cores.";
  } else if (together > 1.03 * best_alone) {
    finding.advice = "Dividing the cores gains nothing more.";
  } else if (*split > 1.03 * together) {
    finding.advice = "If all must run, divide the cores. Otherwise use the best one alone.";
  }
  return finding;
}

std::optional<Finding> memory_contends(const std::string& device, double beside_arithmetic,
                                       double beside_traffic) {
  if (beside_traffic > 0.9 * beside_arithmetic) return std::nullopt;
  return Finding{
      "memory-bandwidth",
      fmt::format(
          "They share the memory and its caches: on cores of its own, {} does {} a second beside a "
          "neighbour that only computes, and {} beside one that streams through memory.",
          device, format_number(beside_arithmetic), format_number(beside_traffic)),
      {{"beside_arithmetic_per_second", beside_arithmetic},
       {"beside_traffic_per_second", beside_traffic}},
      "Move fewer bytes: a narrower precision, or a batch that fits the cache.",
      beside_arithmetic / beside_traffic - 1};
}

Finding contention_unexplained(const Sharing& sharing) {
  const bool has_dla = std::ranges::any_of(
      sharing.members, [](const auto& member) { return contains(member.device, "dla"); });
  return {
      "cannot-tell",
      fmt::format("These figures cannot tell why the devices slow each other: {}, or shared memory "
                  "bandwidth.",
                  has_dla
                      ? "layers that fall back to the GPU, reformat kernels on the GPU"
                      : "layers that fall back to another device, busy host cores, a power limit"),
      {},
      has_dla
          ? "A build log and a layer profile decide. Explain the output of: trtexec --onnx=MODEL "
            "--fp16 "
            "--useDLACore=0 --allowGPUFallback --verbose --dumpProfile --separateProfileRun"
          : "A layer profile of each shows where its layers run: flatout bench MODEL --profile"};
}

std::vector<Sharing> find_sharings(Runs& runs, std::vector<std::string>& notes) {
  const std::vector<Runs> groups = simultaneous(runs);
  std::set<const Run*> shared;
  for (const Runs& group : groups) shared.insert(group.begin(), group.end());
  std::erase_if(runs, [&](const Run* run) { return shared.contains(run); });
  std::map<std::string, double> alone;
  for (const Run* run : runs) {
    for (const std::string& kind : kinds_of(*run))
      alone[kind] = std::max(alone[kind], run->result.items_per_second.value);
  }

  std::vector<Sharing> sharings;
  for (const Runs& group : groups) {
    Sharing sharing{std::filesystem::path(group.front()->result.model).filename()};
    for (const Run* run : group) {
      const std::string& target = run->result.target;
      const auto batch = static_cast<double>(run->result.batch);
      const auto [exact, near] = kinds_of(*run);
      sharing.members.push_back({target.substr(target.find(':') + 1),
                                 alone[alone[exact] > 0 ? exact : near] / batch,
                                 run->result.items_per_second.value / batch});
    }
    const auto unknown = std::ranges::find(sharing.members, 0, &Sharing::Member::alone_per_second);
    if (unknown == sharing.members.end()) {
      sharings.push_back(sharing);
    } else {
      notes.push_back(
          fmt::format("{} were timed at once; to see what that costs, add a run of {} alone",
                      counted(std::ssize(group), "run"), unknown->device));
    }
  }
  return sharings;
}

}  // namespace flatout::diagnose
