#include "measure/candidate.h"

namespace flatout::measure {

Candidate::Candidate(Workload& workload, std::string asked, engines::Target target, int64_t batch,
                     records::Load load)
    : workload_(&workload),
      target_(std::move(target)),
      load_(load),
      result_{.model = workload.model().path,
              .target = std::move(asked),
              .settings = target_.text(),
              .batch = batch,
              .streams = target_.streams(),
              .asked_precision = target_.precision().value_or(""),
              .is_under_rate = load.has_rate()} {}

void Candidate::open(const Checks& checks) {
  try {
    result_.error.clear();
    result_.shapes = workload_->inputs().shapes().at(
        has_own_batch() ? workload_->inputs().shapes().unit_batch : result_.batch);
    Limits limits = workload_->limits();
    limits.niche = checks.niche;
    if (engines::tools::is_tool(target_)) return open_tool(limits);
    check_outputs(checks, limits);
    // So long a call is its own warm-up.
    if (call_seconds_ > 4 * checks.warm_up_seconds) return;
    const Block last =
        warm_up([&](double seconds) { return run_block({}, seconds); }, checks.warm_up_seconds);
    call_seconds_ = last.median_seconds;
    // It stands for the result only if no race follows, and then only under the load asked for.
    if (result_.blocks.empty() && !load_.has_rate()) result_.blocks.emplace_back(last).round = -1;
  } catch (const Cancelled&) {
    close();
    throw;
  } catch (const Error& error) {
    fail(error);
  }
}

// Only its log tells the batch of an engine that came built.
bool Candidate::has_own_batch() const {
  return workload_->model().format == graph::Format::kTensorRtEngine &&
         !workload_->inputs().shapes().has_batch();
}

void Candidate::open_tool(const Limits& limits) {
  if (load_.has_rate()) throw Error("{} cannot be paced, so it takes no rate", target_.engine);
  const int64_t unit = workload_->inputs().shapes().unit_batch;
  const int64_t asked = result_.batch;
  const int64_t given = has_own_batch() ? unit : asked;
  // Proves a freed batch right.
  if (!target_.option("file")) workload_->expected(given);
  tool_ = std::make_unique<Tool>(*workload_, target_, given, limits);
  const Block first = tool_->run_block(0, result_);
  if (asked != unit && result_.batch != asked) {
    throw Error("the engine was built for batch {}; for another, name its inputs with --shape",
                std::exchange(result_.batch, asked));
  }
  call_seconds_ = first.wall_seconds;
  if (result_.blocks.empty()) result_.blocks.emplace_back(first).round = -1;
}

void Candidate::check_outputs(const Checks& checks, const Limits& limits) {
  const int64_t batch = result_.batch;
  const std::optional<Answers> expected = workload_->expected(batch);
  worker_ = std::make_unique<Worker>(limits);
  const messages::Open::Reply opened = open_in(*worker_, *workload_, target_, batch);
  result_.load_seconds = opened.load_seconds;
  result_.compile_seconds = opened.compile_seconds;

  Answers answers;
  const double patience = patience_seconds(target_);
  const int64_t calls = expected ? std::ssize(*expected) : 1;
  for (double seconds = 0; std::ssize(answers) < calls && seconds < checks.check_seconds;) {
    const auto reply =
        worker_->ask(messages::Call{workload_->inputs().call(batch, std::ssize(answers))},
                     "running its first calls", patience);
    answers.push_back(reply.outputs);
    seconds += call_seconds_ = reply.seconds;
    result_.peak_rss_bytes = std::max(result_.peak_rss_bytes, worker_->peak_rss_bytes());
    if (answers.size() > 1) continue;
    result_.first_call_seconds = reply.seconds;
    const auto located = worker_->ask(messages::Locate{}, "running its first calls", patience);
    result_.placement = located.placement;
    result_.copies = located.copies;
  }
  if (result_.placement.precision.empty())
    result_.placement.precision = workload_->model().precision;

  const double usual = std::max(tolerance_for(result_.placement.precision),
                                tolerance_for(workload_->model().precision));
  const auto judged = [&](const Answers& right) {
    answers.resize(std::min(answers.size(), right.size()));
    return agreement_of(answers, right, batch, checks.tolerance.value_or(usual),
                        workload_->model().picks);
  };
  if (expected) result_.with_reference = judged(*expected);
  Workload* original = checks.original;
  if (original == nullptr || original == workload_ || !workload_->is_variant_of(*original)) return;
  try {
    result_.with_first_model = judged(original->expected(batch).value());
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    // That the first model can't have this batch is said in its own row.
    return;
  }
}

Runner Candidate::runner() {
  const auto run = [this](double seconds) {
    try {
      Block block = run_block(load_, seconds);
      std::erase_if(result_.blocks, [](const Block& old) { return old.round < 0; });
      return block;
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      fail(error);
      throw;
    }
  };
  return {run, &result_.blocks, call_seconds_};
}

// The worker forgets its schedule when the load changes.
void Candidate::empty_queue() {
  if (load_.has_rate()) run_block({}, 0);
}

void Candidate::keep_busy(const std::stop_token& stop) {
  if (tool_) return tool_->keep_busy(stop);
  empty_queue();
  while (!stop.stop_requested()) run_block(load_, load_.has_rate() ? 0.5 : 0.2);
}

Block Candidate::run_block(const records::Load& load, double seconds) {
  if (tool_) return tool_->run_block(seconds, result_);
  const double limit_seconds = 10 + 20 * call_seconds_ * result_.streams;
  Block block =
      worker_->ask(messages::RunBlock{load, result_.batch, seconds}, "being timed", limit_seconds);
  result_.peak_rss_bytes = std::max(result_.peak_rss_bytes, worker_->peak_rss_bytes());
  cpu_seconds_ = worker_->cpu_seconds();
  return block;
}

void Candidate::fail(const Error& error) {
  result_.error = error.what();
  result_.is_unsupported = dynamic_cast<const engines::Unsupported*>(&error) != nullptr;
  lacked_memory_ = dynamic_cast<const engines::OutOfMemory*>(&error) != nullptr;
  result_.blocks.clear();
  close();
}

}  // namespace flatout::measure
