#include "commands/tune.h"

#include "commands/tuning.h"
#include "core/clock.h"
#include "engines/engines.h"
#include "tune/experiments.h"
#include "tune/size_sweep.h"
#include "tune/summary.h"

namespace flatout::commands {
namespace {

using measure::Goal;
using records::TuneRecord;

constexpr size_t kLeastSweep = 4;

tune::Demands demands_of(const TuneOptions& options) {
  const bool has_choice =
      options.batches.size() > 1 || options.load == records::Load::Kind::kSaturated;
  tune::Demands demands{
      options.goal.value_or(has_choice && !options.rate ? Goal::kThroughput : Goal::kLatency),
      options.most_p99_seconds};
  if (options.memory_bytes) demands.memory_bytes = static_cast<double>(*options.memory_bytes);
  demands.cores = options.most_cores;
  demands.untold_threads = usable_physical_cores();
  if (usable_cores() < machine_processors()) demands.allowed_cores = usable_cores();
  demands.load = load_of(options);
  return demands;
}

class TensorTuning {
 public:
  TensorTuning(const TuneOptions& options, double start_seconds)
      : options_(options),
        start_seconds_(start_seconds),
        demands_(demands_of(options)),
        tuning_(options, start_seconds),
        search_(tuning_.trials(), make_space(), demands_) {}

  TuneRecord run() {
    record_.goal = demands_.goal == Goal::kLatency ? "latency" : "throughput";
    record_.load = demands_.load;
    tuning_.attempt(record_, [&] { find_best(); });
    record_.search_seconds = now_seconds() - start_seconds_;
    summarise(search_, tuning_.trials(), demands_, record_);
    if (const auto best = search_.best(); best && record_.unmet_limits.empty()) make_plan(*best);
    if (const auto cliff = sweep_ ? sweep_->finding() : std::nullopt)
      record_.findings.push_back(*cliff);
    if (const std::vector<int64_t> missed = unswept(); !missed.empty()) {
      record_.notes.push_back(
          fmt::format("{} from {} to {} could not be measured in the time or memory, and may hide "
                      "cliffs; a longer --budget reaches more",
                      counted(std::ssize(missed), "batch size"), missed.front(), missed.back()));
    }
    tuning_.trials().keep_back(0.02 * tuning_.budget_seconds());
    tuning_.attempt(record_, [&] {
      find_causes(tuning_.trials(), search_, circumstances(), record_.findings);
    });
    tuning_.finish(record_, options_.models.front());
    return std::move(record_);
  }

 private:
  const measure::Shapes& shapes() { return tuning_.field().workloads.front().inputs().shapes(); }

  std::vector<int64_t> unswept() const {
    std::vector<int64_t> missed =
        options_.batches.size() >= kLeastSweep ? options_.batches : std::vector<int64_t>();
    std::erase_if(missed, [&](int64_t batch) {
      return sweep_ && std::ranges::count(sweep_->sweep(), batch, &diagnose::SweepPoint::size) > 0;
    });
    return missed;
  }

  tune::Space make_space() {
    tune::Space space{tuning_.families(),
                      std::min(usable_physical_cores(), options_.most_cores.value_or(INT32_MAX)),
                      tuning_.thread_counts(),
                      options_.streams,
                      options_.batches,
                      options_.threads.empty() && options_.streams.empty()};
    std::erase_if(space.batches, [&](int64_t batch) {
      return options_.batches_are_a_range && batch % shapes().unit_batch != 0;
    });
    for (tune::Point& family : space.families) {
      if (!space.batches.empty()) family.batch = space.batches.front();
    }
    if (demands_.goal == Goal::kLatency && !options_.rate) {
      space.batches.clear();
    } else if (space.batches.empty() && shapes().has_batch() &&
               demands_.goal == Goal::kThroughput) {
      space.batches = parse_counts("1,2,4..4096", INT32_MAX);
      for (int64_t& batch : space.batches) batch *= shapes().unit_batch;
    }
    return space;
  }

  void find_best() {
    tune::Trials& trials = tuning_.trials();
    const double budget = tuning_.budget_seconds();
    const bool sweeps = options_.batches.size() >= kLeastSweep;
    trials.keep_back(0.2 * budget);
    search_.survey();
    trials.keep_back((sweeps ? 0.7 : 0.4) * budget);
    search_.climb();
    if (sweeps && !search_.leaders().empty()) {
      trials.keep_back(0.18 * budget);
      sweep_.emplace(trials, search_.leaders().front().point, shapes().unit_batch);
      sweep_->run(options_.batches, options_.batches_are_a_range);
    }
    trials.keep_back(0.08 * budget);
    // A tail, or a slow rate, takes many calls to see.
    const bool needs_calls = demands_.p99_seconds || demands_.load.has_rate();
    search_.confirm(needs_calls ? 0.25 * budget : std::min(0.2 * budget, 4.0));
  }

  void make_plan(const tune::Point& best) {
    const measure::Workload& workload = tuning_.field().workloads[best.model];
    const records::Result& result = tuning_.trials().history().at(best);
    records::Plan& plan = record_.plan.emplace(plan_of(result, workload.model().path));
    for (const auto& [point, measured] : tuning_.trials().history()) {
      if (point == best.at(point.batch) && tune::Demands::is_sound(measured))
        plan.call_seconds[point.batch] = measured.call_seconds();
    }
    const tune::Point* swept = sweep_ ? &sweep_->point() : nullptr;
    if (swept != nullptr && swept->model == best.model &&
        swept->target.name() == best.target.name()) {
      plan.call_seconds.clear();
      for (const diagnose::SweepPoint& point : sweep_->sweep())
        plan.call_seconds[point.size] = point.seconds;
      plan.cliffs = sweep_->cliffs();
    }
    engines::Setup setup{workload.model(), best.target, result.shapes};
    // What was asked for and not used is no part of the recipe.
    if (setup.precision().ends_with("16") && result.placement.precision == "fp32")
      setup.target.options["precision"] = "fp32";
    record_.recipe = engines::engine_of(best.target).recipe(setup);
    if (setup.model.precision == "fp16" && setup.precision() == "fp32" &&
        best.target.engine == "ort")
      record_.notes.emplace_back("outside flatout, the model must first be exported in fp32");
    if (graph::overrides_fixed_sizes(setup.model, setup.shapes) &&
        best.target.engine != "openvino") {
      record_.notes.push_back(
          fmt::format("outside flatout, the model must first be exported for inputs of {}",
                      format_dims(result.shapes.front())));
    }
  }

  tune::Circumstances circumstances() {
    const auto allowed = static_cast<double>(allowed_processors().size());
    tune::Circumstances circumstances{
        {},
        std::min(allowed, read_container_limits().cores.value_or(allowed)),
        machine_processors(),
        demands_.load};
    for (const measure::Workload& workload : tuning_.field().workloads)
      circumstances.model_precisions.push_back(workload.model().precision);
    return circumstances;
  }

  const TuneOptions& options_;
  double start_seconds_;
  tune::Demands demands_;
  Tuning tuning_;
  tune::Search search_;
  std::optional<tune::SizeSweep> sweep_;
  TuneRecord record_;
};

}  // namespace

TuneRecord tune(const TuneOptions& options) {
  const double start_seconds = now_seconds();
  for (const std::string& text : options.targets) {
    const engines::Target target = engines::parse_target(text);
    if (engines::tools::is_tool(target) && (options.most_p99_seconds || options.rate))
      throw UsageError(
          "{} tells only its usual call, and cannot be paced, so it takes no --max-p99 or --rate",
          target.engine);
  }
  if (auto record = tune_tiles(options, start_seconds)) return *std::move(record);
  if (!options.tiles.empty()) {
    throw UsageError(
        "--tile needs --image, and one ONNX model that can be tiled (see 'flatout inspect')");
  }
  return TensorTuning(options, start_seconds).run();
}

}  // namespace flatout::commands
