#include "tune/experiments.h"

#include "diagnose/accelerators.h"
#include "diagnose/results.h"
#include "diagnose/threads.h"

namespace flatout::tune {
namespace {

using records::Finding;

class Experiments {
 public:
  Experiments(Trials& trials, const Search& search, const Circumstances& circumstances,
              records::Findings& findings)
      : trials_(trials),
        search_(search),
        space_(search.space()),
        circumstances_(circumstances),
        findings_(findings) {}

  void run() {
    const auto& leaders = search_.leaders();
    const auto on_cpu =
        std::ranges::find_if(leaders, [&](const auto& leader) { return is_cpu(leader.point); });
    std::optional<diagnose::Scaling> scaling;
    Results cpu;
    if (on_cpu != leaders.end()) {
      cpu = thread_counts(one_at_a_time(*on_cpu), on_cpu->family);
      scaling = diagnose::thread_scaling(cpu);
    }
    bool is_cpu_ahead = false;
    for (const auto& leader : leaders) {
      if (!is_cpu(leader.point)) {
        is_cpu_ahead |= accelerator(
            one_at_a_time(leader),
            on_cpu == leaders.end() ? std::nullopt : std::optional(one_at_a_time(*on_cpu)), cpu);
      }
      denormals(leader);
      quota(leader);
      variant(leader);
    }
    // Good scaling is a finding only as the reason why the CPU wins.
    if (scaling && (scaling->is_poor || is_cpu_ahead)) findings_.push_back(scaling->finding);
    if (leaders.empty()) return;
    if (is_cpu(leaders.front().point))
      add(diagnose::fixed_cost(two_batches({one_at_a_time(leaders.front())}).front()));
    if (circumstances_.load.has_rate()) pauses();
  }

 private:
  const Result& known(const Point& point) const { return trials_.history().at(point); }
  bool is_cpu(const Point& point) const {
    return known(point).placement.kind == records::DeviceKind::kCpu;
  }
  void add(const std::optional<Finding>& finding) {
    if (finding) findings_.push_back(*finding);
  }

  Results measure(const Points& points, double seconds_each = 0.25) {
    return trials_.compare(points, {Goal::kLatency, Trials::Manner::kSurvey,
                                    seconds_each * static_cast<double>(points.size())});
  }
  // Calls `judge` if both could be measured.
  template <class Judge>
  void contrast(const Point& first, const Point& second, const Judge& judge,
                double seconds_each = 0.25) {
    const Results results = measure({first, second}, seconds_each);
    if (results[0].is_measured() && results[1].is_measured()) add(judge(results[0], results[1]));
  }

  // With the switches that helped, at the usual batch.
  Point one_at_a_time(const Search::Leader& leader) const {
    Point point = leader.point.at(leader.family.batch)
                      .with("threads", space_.plain(leader.family).target.options.at("threads"));
    point.target.options.erase("streams");
    return point;
  }

  Results thread_counts(const Point& point, const Point& family) {
    if (family.target.option("threads")) return {};
    constexpr int64_t kMostCounts = 5;
    Points points;
    const int64_t count =
        std::ranges::upper_bound(space_.threads, space_.physical_cores) - space_.threads.begin();
    for (int64_t i = 0, steps = std::min(count, kMostCounts) - 1; steps > 0 && i <= steps; ++i) {
      points.push_back(point.with("threads", space_.threads[(count - 1) * i / steps]));
    }
    return measure(points);
  }

  // For each point, its results at its batch and at a far larger one.
  std::vector<Results> two_batches(const Points& points) {
    const Result first = measure({points.front()}, 0.05).front();
    std::vector<Results> results(points.size());
    // A long call on the CPU has no fixed cost to speak of.
    if (!first.is_measured() ||
        (first.placement.kind == records::DeviceKind::kCpu && first.call_seconds() > 1e-3))
      return results;
    // No power of two, which might lie on a cliff.
    const int64_t growth = first.call_seconds() < 1e-3 ? 50 : 5;
    Points all;
    for (const Point& point : points)
      all.insert(all.end(), {point, point.at(growth * point.batch)});
    const Results measured = measure(all);
    for (size_t i = 0; i < all.size(); ++i) results[i / 2].push_back(measured[i]);
    return results;
  }

  // Returns whether the CPU is faster.
  bool accelerator(const Point& point, const std::optional<Point>& on_cpu, Results cpu) {
    const std::vector<Results> sides = two_batches(on_cpu ? Points{point, *on_cpu} : Points{point});
    if (sides.front().empty() || !sides.front().front().is_measured()) return false;
    Result result = sides.front().front();
    add(diagnose::fixed_cost(sides.front()));
    add(diagnose::slow_copies(result));
    result.first_call_seconds =
        std::max(result.first_call_seconds, trials_.slowest_first_call(point));
    add(diagnose::slow_start(result));
    if (result.placement.fallback_layers > 0 &&
        trials_.seconds_left() > trials_.start_seconds(point)) {
      result.profile = trials_.laboratory().profile(point);
      add(diagnose::fallback(result, result.name()));
    }
    if (!on_cpu) return false;
    cpu.insert(cpu.end(), sides.back().begin(), sides.back().end());
    const auto slower = diagnose::slower_than_cpu(sides.front(), cpu);
    add(slower);
    return slower.has_value();
  }

  void denormals(const Search::Leader& leader) {
    if (leader.point.target.option("denormals") != "flush" ||
        leader.family.target.option("denormals"))
      return;
    Point kept = one_at_a_time(leader);
    kept.target.options.erase("denormals");
    contrast(kept, one_at_a_time(leader), diagnose::denormals);
  }

  void quota(const Search::Leader& leader) {
    const double cores = circumstances_.allowed_cores;
    const auto asked = leader.family.target.threads();
    if (cores >= circumstances_.machine_cores || !is_cpu(leader.point) ||
        (asked && *asked <= cores))
      return;
    const Point unlimited = Space::defaults(leader.family);
    const Point limited =
        leader.family.with("threads", std::max<int64_t>(1, static_cast<int64_t>(cores)));
    // One after the other, and for long: a quota that one uses up would stall the other.
    const Result first = measure({unlimited}, 1).front();
    const Result second = measure({limited}, 1).front();
    const bool has_more =
        first.placement.threads == 0 || first.placement.threads > second.placement.threads;
    if (first.is_measured() && second.is_measured() && has_more)
      add(diagnose::too_many_threads(first, second, cores));
  }

  // A later model against the first, or a lone fp16 one against itself widened.
  void variant(const Search::Leader& leader) {
    const Point narrow = space_.plain(leader.family);
    const std::string& precision = circumstances_.model_precisions[narrow.model];
    if (precision == "fp32" || narrow.target.precision()) return;
    Point wide = narrow;
    wide.model = 0;
    if (narrow.model == 0 && precision == "fp16" && narrow.target.engine == "ort") {
      wide = narrow.with("precision", "fp32");
    } else if (narrow.model == 0 || !trials_.history().contains(wide)) {
      return;
    }
    contrast(narrow, wide, [&](const Result& a, const Result& b) {
      return diagnose::variant_slower(a, b, precision);
    });
  }

  void pauses() {
    const double seconds = std::max(0.5, 8 / circumstances_.load.items_per_second);
    const auto paced = [&](Point point) {
      point.load = {records::Load::Kind::kPaced, circumstances_.load.items_per_second};
      return point;
    };
    const Point best = search_.leaders().front().point;
    contrast(paced(best), best, diagnose::idle_slowdown, seconds);
    for (const auto& leader : search_.leaders()) {
      const Point point = paced(space_.plain(leader.family));
      if (point.target.engine != "ort" || point.model != 0 || point.target.option("spin") ||
          point.target.threads() == 1)
        continue;
      return contrast(point, point.with("spin", "0"), diagnose::spinning, seconds);
    }
  }

  Trials& trials_;
  const Search& search_;
  const Space& space_;
  const Circumstances& circumstances_;
  records::Findings& findings_;
};

}  // namespace

void find_causes(Trials& trials, const Search& search, const Circumstances& circumstances,
                 records::Findings& findings) {
  Experiments(trials, search, circumstances, findings).run();
}

}  // namespace flatout::tune
