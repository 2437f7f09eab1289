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
    result_.shapes = workload_->inputs().shapes().at(result_.batch);
    check_outputs(checks);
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

void Candidate::check_outputs(const Checks& checks) {
  const int64_t batch = result_.batch;
  const std::optional<Answers> expected = workload_->expected(batch);
  worker_ = std::make_unique<Worker>(workload_->limits());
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

Block Candidate::run_block(const records::Load& load, double seconds) {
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
