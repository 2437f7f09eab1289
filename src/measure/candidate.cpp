#include "measure/candidate.h"

namespace flatout::measure {
namespace {

constexpr std::string_view kFirstCalls = "running its first calls";

}  // namespace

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

messages::Call::Reply Candidate::call_with(const Inputs& inputs, int64_t call) {
  Tensors tensors = inputs.call(result_.batch, call);
  for (size_t i = 0; i < tensors.size(); ++i)
    tensors[i] = tensors[i].as(workload_->model().inputs[i].type);
  auto reply = worker_->ask(messages::Call{tensors}, kFirstCalls, patience_seconds(target_));
  result_.peak_rss_bytes = std::max(result_.peak_rss_bytes, worker_->peak_rss_bytes());
  return reply;
}

void Candidate::check_outputs(const Checks& checks, const Limits& limits) {
  const std::optional<Answers> expected = workload_->expected(result_.batch);
  worker_ = std::make_unique<Worker>(limits);
  const messages::Open::Reply opened = open_in(*worker_, *workload_, target_, result_.batch);
  result_.load_seconds = opened.load_seconds;
  result_.compile_seconds = opened.compile_seconds;

  Answers answers;
  const int64_t calls = expected ? std::ssize(*expected) : 1;
  for (double seconds = 0; std::ssize(answers) < calls && seconds < checks.check_seconds;) {
    const auto reply = call_with(workload_->inputs(), std::ssize(answers));
    answers.push_back(reply.outputs);
    seconds += call_seconds_ = reply.seconds;
    if (answers.size() > 1) continue;
    result_.first_call_seconds = reply.seconds;
    const auto located = worker_->ask(messages::Locate{}, kFirstCalls, patience_seconds(target_));
    result_.placement = located.placement;
    result_.copies = located.copies;
  }
  if (result_.placement.precision.empty())
    result_.placement.precision = workload_->model().precision;

  const double tolerance = checks.tolerance.value_or(std::max(
      tolerance_for(result_.placement.precision), tolerance_for(workload_->model().precision)));
  if (expected) {
    result_.with_reference =
        agreement_of(answers, *expected, result_.batch, tolerance, workload_->model().picks);
  }
  Workload* original = checks.original;
  if (original != nullptr && original != workload_ && workload_->is_variant_of(*original))
    compare_with(*original, std::move(answers), tolerance);
}

void Candidate::compare_with(Workload& original, Answers answers, double tolerance) {
  const int64_t batch = result_.batch;
  Answers right;
  try {
    right = original.expected(batch).value();
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    // That the first model can't have this batch is said in its own row.
    return;
  }
  answers.resize(std::min(answers.size(), right.size()));
  // Samples fill a batch in turn, so a model with another number of them has had other items.
  const Inputs& inputs = original.inputs();
  if (inputs.samples() != workload_->inputs().samples() && batch != inputs.shapes().unit_batch) {
    for (int64_t call = 0; call < std::ssize(answers); ++call)
      answers[call] = call_with(inputs, call).outputs;
  }
  result_.with_first_model =
      agreement_of(answers, right, batch, tolerance, workload_->model().picks);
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
