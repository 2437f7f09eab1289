#include "tune/mix/arrangements.h"

#include <set>

#include "engines/tools/tools.h"
#include "tune/mix/mixes.h"

namespace flatout::tune {
namespace {

bool is_urgent(const Part& part) { return part.deadline_seconds.has_value(); }

// A DLA needs the GPU for its reformats and fallback.
std::string accelerator_of(const Part& part) {
  const std::string& device = part.target.device;
  if (part.workload == nullptr || device == "cpu") return "";
  return device.starts_with("npu") || device == "external" || device == "nnapi" ? "npu" : "gpu";
}

template <class Change>
Parts with_others(Parts parts, const Change& change) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!is_urgent(parts[i])) change(parts[i], i);
  }
  return parts;
}

bool has_pool(const Part& part) {
  return (part.target.name() == "ort:cpu" || part.target.name() == "openvino:cpu") &&
         part.target.threads() > 1;
}

Parts with_option(Parts parts, const std::string& key, const std::string& value,
                  bool (*is_for)(const Part&)) {
  for (Part& part : parts) {
    if (is_for(part)) part.target.options[key] = value;
  }
  return parts;
}

// Even an idle thread gets a whole tick now and then. Only this stops that, and only a model that
// leaves the cores free much of the time is safe with it.
void add_real_time(Parts parts, const std::vector<double>& busy_shares,
                   std::vector<Arrangement>& all) {
  double busy = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    Part& part = parts[i];
    if (!is_urgent(part)) continue;
    if (part.workload == nullptr || engines::tools::is_tool(part.target)) return;
    busy += busy_shares[i];
    part.niche.priority = measure::Priority::kRealTime;
  }
  const auto spins = [](const Part& part) {
    return is_urgent(part) && part.target.engine == "ort";
  };
  if (busy < 0.6)
    all.push_back({"real-time priority for each deadline", with_option(parts, "spin", "0", spins)});
}

void add_for_accelerators(const Parts& parts, const std::vector<double>& rates,
                          std::vector<Arrangement>& all) {
  const auto is_in_the_way = [&](const Part& part) {
    return !is_urgent(part) && !engines::tools::is_tool(part.target) &&
           std::ranges::any_of(parts, [&](const Part& other) {
             return is_urgent(other) && share_accelerator(part, other);
           });
  };
  if (std::ranges::none_of(parts, is_in_the_way)) return;
  const Parts shorter = with_others(parts, [&](Part& part, size_t) {
    if (is_in_the_way(part)) part.batch = part.workload->inputs().shapes().unit_batch;
  });
  if (!std::ranges::equal(parts, shorter, {}, &Part::batch, &Part::batch))
    all.push_back({"the others in shorter calls", shorter});
  all.push_back({"the others in their shortest calls, at a quarter of their rate",
                 with_others(shorter, [&](Part& part, size_t i) {
                   if (is_in_the_way(part)) part.load = {records::Load::Kind::kPaced, rates[i] / 4};
                 })});
}

}  // namespace

bool share_accelerator(const Part& first, const Part& second) {
  return !accelerator_of(first).empty() && accelerator_of(first) == accelerator_of(second);
}

std::vector<Arrangement> arrangements_for(const Parts& parts, const std::vector<double>& rates,
                                          const std::vector<double>& busy_shares,
                                          const std::vector<std::vector<int>>& cores) {
  const auto yielding = [](const Parts& from) {
    return with_others(from,
                       [](Part& part, size_t) { part.niche.priority = measure::Priority::kIdle; });
  };
  std::vector<Arrangement> all;
  const bool has_others = !std::ranges::all_of(parts, is_urgent);
  if (has_others) all.push_back({"the others at idle priority", yielding(parts)});
  const std::string idle = has_others ? "the others at idle priority, and " : "";
  // Woken beside busy cores, a pool's threads may all land on one.
  const Parts pinned = with_option(
      parts, "pin", "1", [](const Part& part) { return is_urgent(part) && has_pool(part); });
  const Parts quiet = with_option(pinned, "spin", "0",
                                  [](const Part& part) { return part.target.engine == "ort"; });
  const auto differ = [](const Parts& a, const Parts& b) {
    return !std::ranges::equal(a, b, {}, &Part::target, &Part::target);
  };
  if (has_others && differ(pinned, parts))
    all.push_back({idle + "its threads pinned", yielding(pinned)});
  if (differ(quiet, pinned))
    all.push_back(
        {idle + (differ(pinned, parts) ? "pinned threads that do not spin" : "no spinning"),
         yielding(quiet)});
  // The urgent ones have cores each; the others share what is left.
  const auto urgent = static_cast<size_t>(std::ranges::count_if(parts, is_urgent));
  const size_t most = (cores.size() - (has_others ? 1 : 0)) / urgent;
  for (const size_t each : std::set{std::min<size_t>(1, most), (most + 1) / 2, most}) {
    if (each == 0) continue;
    Parts divided = parts;
    size_t given = 0;
    for (Part& part : divided) {
      const auto all_cores = std::span(cores);
      confine(part, is_urgent(part) ? all_cores.subspan(each * given++, each)
                                    : all_cores.subspan(each * urgent));
    }
    all.push_back(
        {counted(static_cast<int64_t>(each), "core") + " set apart for each deadline", divided});
  }
  add_real_time(pinned, busy_shares, all);
  add_for_accelerators(yielding(parts), rates, all);
  return all;
}

}  // namespace flatout::tune
