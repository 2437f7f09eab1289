#include "tune/mix/company.h"

#include <future>
#include <numeric>

#include "core/clock.h"

namespace flatout::tune {
namespace {

using records::Result;

template <class Work>
auto about(const std::string& name, const Work& work) {
  try {
    return work();
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    throw Error("{}: {}", name, error.what());
  }
}

// Members at work in threads of their own, until this goes.
class Neighbours {
 public:
  Neighbours() = default;
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;
  ~Neighbours() { stop_.request_stop(); }

  void add(Member& member, const std::string& name) {
    // A tool's start-up is slower in company.
    lead_seconds_ = std::max(lead_seconds_, 0.05 + 1.5 * member.lead_seconds());
    running_.push_back(std::async(std::launch::async, [&member, name, stop = stop_.get_token()] {
      about(name, [&] { member.keep_busy(stop); });
    }));
  }

  void await_start(const std::stop_token& stop) const {
    for (const double end = now_seconds() + lead_seconds_;
         now_seconds() < end && !stop.stop_requested();)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }

  // Throws what any of them met.
  void finish() {
    stop_.request_stop();
    for (std::future<void>& neighbour : running_) neighbour.get();
  }

 private:
  std::stop_source stop_;
  double lead_seconds_ = 0;
  std::vector<std::future<void>> running_;
};

void summarise_role(const Part& part, Result& result) {
  measure::summarise(result);
  records::Role& role = result.role.value();
  role.tail_seconds = measure::latency_at(result, 0.99);
  double calls = 0;
  double late = 0;
  for (const records::Block& block : result.blocks) {
    for (const records::Call& call : block.samples) {
      ++calls;
      late += role.deadline_seconds && call.seconds > *role.deadline_seconds ? 1 : 0;
    }
  }
  role.missed_share = calls > 0 ? late / calls : 0;
  // Each measurement starts with an empty queue. In earnest it would grow past any deadline.
  if (part.load.has_rate() && result.items_per_second.value < 0.95 * part.load.items_per_second &&
      result.call_seconds() > part.period_seconds()) {
    role.unmet_rate = part.load.items_per_second;
    role.missed_share = role.deadline_seconds ? 1 : 0;
  }
}

}  // namespace

double MixSetting::spent_share() const { return (now_seconds() - start_seconds) / budget_seconds; }

Company::Company(Parts parts, const MixSetting& setting)
    : parts_(std::move(parts)), setting_(setting) {
  for (const Part& part : parts_) {
    if (setting.on_progress)
      setting.on_progress("starting " + part.name, std::min(1.0, setting.spent_share()));
    members_.push_back(open_member(part, setting.limits, setting.tolerance));
  }
}

Indices Company::all() const {
  Indices all(parts_.size());
  std::ranges::iota(all, 0);
  return all;
}

Indices Company::working() const {
  Indices working = all();
  std::erase_if(working, [&](size_t who) { return !description(who).error.empty(); });
  return working;
}

const Result& Company::measure(const std::string& phase, size_t who, const Indices& beside,
                               double seconds, Member* stranger) {
  const Part& part = parts_[who];
  if (part.is_long_running) return result(phase, who);
  if (setting_.on_progress)
    setting_.on_progress(part.name + ", " + phase, std::min(1.0, setting_.spent_share()));
  Neighbours neighbours;
  for (const size_t other : beside) {
    if (other == who) continue;
    neighbours.add(*members_[other], parts_[other].name);
    seconds = std::max(seconds, parts_[other].period_seconds());
  }
  if (stranger != nullptr) neighbours.add(*stranger, "");
  neighbours.await_start(setting_.limits.stop);
  std::vector<records::Block> blocks =
      about(part.name, [&] { return members_[who]->measure(seconds); });
  neighbours.finish();

  Result& kept = results_[phase][who];
  blocks.insert(blocks.begin(), kept.blocks.begin(), kept.blocks.end());
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i].round = static_cast<int>(i);
  kept = description(who);
  kept.blocks = std::move(blocks);
  kept.role = {part.name, phase, part.deadline_seconds};
  summarise_role(part, kept);
  return kept;
}

double Company::measure_group(const std::string& phase, const Indices& group, double seconds) {
  double total = 0;
  for (const size_t who : group)
    total += measure(phase, who, group, seconds).items_per_second.value;
  return total;
}

records::Results Company::results(const std::string& phase) {
  records::Results measured;
  for (const auto& [who, result] : results_[phase]) {
    if (result.is_measured()) measured.push_back(result);
  }
  return measured;
}

}  // namespace flatout::tune
