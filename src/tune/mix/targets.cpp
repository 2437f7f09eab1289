#include <fmt/ranges.h>

#include "diagnose/sharing.h"
#include "tune/mix/mixes.h"

namespace flatout::tune {
namespace {

using records::Result;

class TargetMix {
 public:
  TargetMix(const Parts& parts, const MixSetting& setting, records::MixRecord& record)
      : setting_(setting), record_(record), company_(parts, setting), group_(company_.working()) {}

  void run() {
    if (group_.size() < 2) return;
    slot_seconds_ =
        std::clamp(setting_.budget_seconds / static_cast<double>(24 * group_.size()), 0.05, 2.0);
    for (int round = 0; round < 3 && (round == 0 || setting_.spent_share() < 0.3); ++round)
      measure_round();
    if (!diagnose::devices_contend(sharing())) return find_best_subset();
    // The split is measured in turn with the others, so that all see the same machine.
    if (const auto parts = with_cores_divided()) split_.emplace(*parts, setting_);
    if (split_ && split_->working() != group_) split_.reset();
    for (int round = 0; round < 4 && (round == 0 || setting_.spent_share() < 0.65); ++round)
      measure_round();
    find_best_subset();
    find_causes();
  }

  void report() {
    for (const char* phase : {"alone", "together"}) add_results(company_.results(phase), record_);
    if (split_) add_results(split_->results("split"), record_);
    for (const size_t who : company_.all()) {
      Result failed = company_.description(who);
      failed.role = {company_.parts()[who].name, "alone"};
      if (!failed.error.empty()) record_.results.push_back(failed);
    }
    if (company_.results("together").size() < std::max<size_t>(2, group_.size())) return;
    auto finding = diagnose::devices_contend(sharing());
    if (!finding) return;
    if (!record_.best_subset.empty()) {
      finding->advice =
          fmt::format("Use {}{}: {} items a second.", fmt::join(record_.best_subset, " with "),
                      record_.best_subset.size() == 1 ? " alone" : how_,
                      format_number(record_.best_per_second));
    }
    record_.findings.insert(record_.findings.begin(), *finding);
  }

 private:
  static double rate(Company& company, const std::string& phase, size_t who) {
    return company.result(phase, who).items_per_second.value;
  }
  double total(Company& company, const std::string& phase) const {
    double sum = 0;
    for (const size_t who : group_) sum += rate(company, phase, who);
    return sum;
  }

  void measure_round() {
    for (const size_t who : group_) company_.measure("alone", who, {}, slot_seconds_);
    company_.measure_group("together", group_, slot_seconds_);
    if (split_) split_->measure_group("split", group_, slot_seconds_);
  }

  records::Sharing sharing() {
    records::Sharing sharing;
    for (const size_t who : group_)
      sharing.members.push_back({company_.parts()[who].name, rate(company_, "alone", who),
                                 rate(company_, "together", who)});
    return sharing;
  }

  // A tool doesn't tell its CPU time.
  double cores_wanted(size_t who) {
    const Result& alone = company_.result("alone", who);
    return alone.busy_cores() > 0 ? alone.busy_cores() : alone.placement.threads;
  }

  // One core each, and the rest to those that want most.
  std::optional<Parts> with_cores_divided() {
    const auto cores = usable_core_list();
    if (cores.size() < group_.size()) return std::nullopt;
    std::map<size_t, size_t> shares;
    for (const size_t who : group_) shares[who] = 1;
    for (size_t given = group_.size(); given < cores.size(); ++given)
      ++shares[std::ranges::max(group_, {}, [&](size_t who) {
        return cores_wanted(who) / static_cast<double>(shares[who]);
      })];
    Parts parts = company_.parts();
    std::span<const std::vector<int>> left = cores;
    for (const auto& [who, count] : shares) {
      confine(parts[who], left.first(count));
      left = left.subspan(count);
    }
    return parts;
  }

  // Leaves out the slowest, one after another. More targets must gain more than a tie.
  void find_best_subset() {
    Indices order = group_;
    std::erase_if(order, [&](size_t who) { return !company_.result("alone", who).is_right(); });
    std::ranges::sort(order, std::greater(),
                      [&](size_t who) { return rate(company_, "alone", who); });
    for (size_t count = 1; count <= order.size(); ++count) {
      const Indices subset(order.begin(), order.begin() + static_cast<int64_t>(count));
      double sum =
          count == 1 ? rate(company_, "alone", subset.front()) : total(company_, "together");
      if (count > 1 && count < group_.size())
        sum = company_.measure_group(fmt::format("best {}", count), subset, 2 * slot_seconds_);
      offer(company_, subset, sum);
    }
    if (split_ && order.size() == group_.size()) offer(*split_, order, total(*split_, "split"));
  }

  void offer(const Company& company, const Indices& subset, double per_second) {
    if (per_second <= (1 + measure::kTie) * record_.best_per_second) return;
    Parts parts;
    record_.best_subset.clear();
    for (const size_t who : subset)
      record_.best_subset.push_back(parts.emplace_back(company.parts()[who]).name);
    record_.best_per_second = per_second;
    record_.recipe = recipe_for(parts);
    how_ = &company == &company_ ? "" : ", each on cores of its own";
  }

  void find_causes() {
    double wanted = 0;
    double best_alone = 0;
    bool falls_back = false;
    for (const size_t who : group_) {
      wanted += cores_wanted(who);
      best_alone = std::max(best_alone, rate(company_, "alone", who));
      falls_back |= company_.result("alone", who).placement.fallback_layers > 0;
    }
    const auto split = split_ ? std::optional(total(*split_, "split")) : std::nullopt;
    const auto cores = diagnose::cores_contend(
        {wanted, usable_cores(), best_alone, total(company_, "together"), split});
    const auto memory = split_ ? memory_experiment() : std::nullopt;
    for (const auto& finding : {cores, memory}) {
      if (finding) record_.findings.push_back(*finding);
    }
    if (!cores && !memory && !falls_back)
      record_.findings.push_back(diagnose::contention_unexplained(sharing()));
  }

  // On its own cores, the one that loses most gets two neighbours that differ only in their
  // traffic.
  std::optional<records::Finding> memory_experiment() {
    for (const size_t who : group_) split_->measure("split, alone", who, {}, slot_seconds_);
    const auto kept = [&](size_t who) {
      return rate(*split_, "split", who) / rate(*split_, "split, alone", who);
    };
    const size_t victim = std::ranges::min(group_, {}, kept);
    if (kept(victim) > 0.9) return std::nullopt;
    std::vector<int> others;
    for (const size_t who : group_) {
      const std::vector<int>& own = split_->parts()[who].niche.processors;
      if (who != victim) others.insert(others.end(), own.begin(), own.end());
    }
    for (int round = 0; round < 2; ++round) {
      split_->measure("beside arithmetic", victim, {}, slot_seconds_,
                      make_hog(others, false).get());
      split_->measure("beside traffic", victim, {}, slot_seconds_, make_hog(others, true).get());
    }
    return diagnose::memory_contends(company_.parts()[victim].name,
                                     rate(*split_, "beside arithmetic", victim),
                                     rate(*split_, "beside traffic", victim));
  }

  const MixSetting& setting_;
  records::MixRecord& record_;
  Company company_;
  Indices group_;
  std::optional<Company> split_;
  double slot_seconds_ = 0;
  std::string how_;  // Of the best subset.
};

}  // namespace

void mix_targets(const Parts& parts, const MixSetting& setting, records::MixRecord& record) {
  TargetMix mix(parts, setting, record);
  run_and_report(mix, record);
}

}  // namespace flatout::tune
