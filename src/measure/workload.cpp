#include "measure/workload.h"

#include <cmath>

#include "core/machine.h"
#include "core/units.h"
#include "engines/engines.h"

namespace flatout::measure {
namespace {

constexpr double kReferenceSeconds = 0.25;
constexpr double kMostAnswerBytes = 128 * kMegabyte;
// Three samples show a mixed-up order that two might not.
constexpr int64_t kProofSamples = 3;

bool has_no_number(const Tensor& tensor) {
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (std::isfinite(tensor.at(i))) return false;
  }
  return tensor.count() > 0;
}

void require_room(const Inputs& inputs, int64_t batch, const Limits& limits) {
  const double bytes = inputs.bytes_at(batch);
  if (bytes <= static_cast<double>(limits.memory_bytes)) return;
  throw Error("its inputs alone take {}, and the limit is {} (--memory)", format_bytes(bytes),
              format_bytes(static_cast<double>(limits.memory_bytes)));
}

}  // namespace

graph::ModelFile read_named(const std::filesystem::path& path) {
  File::open_input(path);
  try {
    return graph::read_model_file(path);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

double patience_seconds(const engines::Target& target) {
  return target.device == "cpu" ? 120 : 1800;
}

messages::Open::Reply open_in(Worker& worker, const Workload& workload,
                              const engines::Target& target, int64_t batch, bool profiled) {
  const Shapes& shapes = workload.inputs().shapes();
  return worker.ask(messages::Open{workload.model(), target, shapes.at(batch), shapes.batch_axes,
                                   profiled, workload.activation_bytes()},
                    "loading the model", patience_seconds(target));
}

Workload::Workload(const std::filesystem::path& model, const InputOptions& options, Limits limits)
    : limits_(std::move(limits)),
      inputs_(read_named(model), options),
      notes_(inputs_.shapes().notes) {
  try {
    require_room(inputs_, inputs_.shapes().unit_batch, limits_);
  } catch (const Error& error) {
    throw Error("{}: {}", model.string(), error.what());
  }
  if (const graph::ModelFile& file = inputs_.model(); file.signatures.size() > 1) {
    notes_.push_back(fmt::format("of its {} signatures, the main one is measured: {}",
                                 file.signatures.size(), file.signatures[file.signature]));
  }
  std::string first_failure;
  for (const engines::Engine& engine : engines::all_engines()) {
    if (!engines::reads(engine, inputs_.model().format)) continue;
    const std::string threads = std::to_string(usable_physical_cores());
    try {
      run_reference(
          {std::string(engine.name), "cpu", {{"precision", "fp32"}, {"threads", threads}}});
      return;
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      if (first_failure.empty())
        first_failure = fmt::format("{}:cpu: {}", engine.name, error.what());
    }
  }
  answers_.clear();
  inputs_.keep_samples(1);
  if (first_failure.empty()) return;
  notes_.push_back("outputs are not checked, as no CPU engine gave a reference; " + first_failure);
}

void Workload::run_reference(const engines::Target& target) {
  const int64_t batch = inputs_.shapes().unit_batch;
  Worker worker(limits_);
  open_in(worker, *this, target, batch);
  const auto call = [&](int64_t sample) {
    return worker.ask(messages::Call{inputs_.call(batch, sample)}, "running",
                      patience_seconds(target));
  };
  answers_.clear();
  double seconds = 0;
  double bytes = 0;
  // The user's own samples are worth more of their time than random ones.
  const double most_seconds = inputs_.are_given() ? 8 * kReferenceSeconds : kReferenceSeconds;
  while (std::ssize(answers_) < inputs_.samples() &&
         (answers_.size() < 2 || (seconds < most_seconds && bytes < kMostAnswerBytes))) {
    const messages::Call::Reply reply = call(std::ssize(answers_));
    seconds += reply.seconds;
    for (const Tensor& output : reply.outputs) bytes += static_cast<double>(output.bytes());
    answers_.push_back(reply.outputs);
  }
  inputs_.keep_samples(std::ssize(answers_));
  if (agreement_of({call(0).outputs}, {answers_[0]}, batch).error > tolerance_for("fp32")) {
    notes_.emplace_back("outputs are not checked, as the same inputs give other outputs each time");
    return;
  }
  if (std::ranges::any_of(answers_[0], has_no_number)) {
    notes_.emplace_back(
        "an output holds no finite number, so it proves nothing; --input gives real data");
  }
  reference_ = target;
}

Workload Workload::resized(Size size) {
  Workload other = *this;
  other.inputs_ = inputs_.resized(size);
  other.reference_.reset();
  other.prover_ = this;
  return other;
}

std::optional<Answers> Workload::expected(int64_t batch) {
  require_room(inputs_, batch, limits_);
  const Shapes& shapes = inputs_.shapes();
  if (batch == shapes.unit_batch) return reference_ ? std::optional(answers_) : std::nullopt;
  if (prover_ != nullptr) prover_->expected(2 * shapes.unit_batch);
  if (prover_ != nullptr || (!reference_ && !shapes.batch_is_fixed)) return std::nullopt;
  if (!std::exchange(has_tried_batching_, true)) prove_batching();
  if (batching_fault_.empty()) return stacked(batch);
  if (!shapes.batch_is_fixed) return run_on_reference(batch, inputs_.calls_at(batch));
  throw Error("its batch is fixed at {}, and cannot be freed: {}; export it with a free batch",
              shapes.unit_batch, batching_fault_);
}

Answers Workload::run_on_reference(int64_t batch, int64_t calls) const {
  Worker worker(limits_);
  open_in(worker, *this, reference_.value(), batch);
  Answers answers;
  for (int64_t call = 0; call < calls; ++call) {
    answers.push_back(worker
                          .ask(messages::Call{inputs_.call(batch, call)}, "running the reference",
                               patience_seconds(*reference_))
                          .outputs);
  }
  return answers;
}

void Workload::prove_batching() {
  const int64_t batch = kProofSamples * inputs_.shapes().unit_batch;
  try {
    if (!reference_) throw Error("no reference can prove that right");
    const Answers together = run_on_reference(batch, 1);
    for (size_t output = 0; output < together[0].size(); ++output) {
      has_batch_.push_back(together[0][output].count() != answers_[0][output].count());
      const auto differs = [&](const Tensors& other) {
        return other[output].dims != answers_[0][output].dims;
      };
      if (std::ranges::any_of(answers_, differs)) throw Error("its outputs' sizes follow the data");
    }
    const double tolerance = model().precision == "int8" ? 0.02 : tolerance_for("fp32");
    if (agreement_of(together, stacked(batch), batch).error > tolerance ||
        std::ranges::count(has_batch_, true) == 0) {
      throw Error("a batch then gives other outputs than its items do alone");
    }
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    batching_fault_ = error.what();
  }
}

Answers Workload::stacked(int64_t batch) const {
  Answers answers(inputs_.calls_at(batch));
  for (int64_t call = 0; call < std::ssize(answers); ++call) {
    for (size_t output = 0; output < has_batch_.size(); ++output) {
      Tensors parts;
      const int64_t count = has_batch_[output] ? batch / inputs_.shapes().unit_batch : 1;
      for (int64_t position = 0; position < count; ++position) {
        Tensor& part =
            parts.emplace_back(answers_[inputs_.sample_in(batch, call, position)][output]);
        if (part.dims.empty()) part.dims = {1};
      }
      answers[call].push_back(stack(parts, 0));
    }
  }
  return answers;
}

bool Workload::is_variant_of(const Workload& other) const {
  const auto means_the_same = [](ElementType a, ElementType b) {
    return a == b || (is_real(a) && is_real(b));
  };
  return reference_ && other.reference_ && inputs_.shapes().unit == other.inputs_.shapes().unit &&
         std::ranges::equal(
             model().inputs, other.model().inputs,
             [&](const auto& a, const auto& b) { return means_the_same(a.type, b.type); }) &&
         std::ranges::equal(answers_[0], other.answers_[0], [&](const Tensor& a, const Tensor& b) {
           return a.count() == b.count() && means_the_same(a.type, b.type);
         });
}

}  // namespace flatout::measure
