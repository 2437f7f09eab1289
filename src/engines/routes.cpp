#include "engines/routes.h"

#include <map>
#include <numeric>
#include <set>

#include "core/clock.h"
#include "engines/engines.h"

namespace flatout::engines {
namespace {

using BatchAxes = std::vector<std::optional<size_t>>;

class Routed : public Session {
 public:
  Routed(std::vector<int64_t> calls, BatchAxes batch_axes, int64_t items)
      : calls_(std::move(calls)), batch_axes_(std::move(batch_axes)), items_(items) {}

  void add(int64_t batch, std::unique_ptr<Session> session) {
    legs_[batch].session = std::move(session);
  }

  void set_inputs(const Tensors& inputs) override { inputs_ = inputs; }

  void run() override {
    int64_t first = 0;
    for (const int64_t batch : calls_) {
      Leg& leg = legs_.at(batch);
      feed(leg, first, batch);
      leg.session->run();
      gather(leg.session->outputs(), first, batch);
      first += batch;
    }
  }

  Tensors outputs() override { return outputs_; }
  records::Placement placement() override {
    records::Placement placement;
    for (auto& [batch, leg] : legs_) placement = leg.session->placement();
    return placement;
  }
  std::vector<records::Layers> profile(int calls) override {
    return legs_.at(calls_.front()).session->profile(calls);
  }

 private:
  struct Leg {
    std::unique_ptr<Session> session;
    Tensors inputs;
  };

  void feed(Leg& leg, int64_t first, int64_t batch) const {
    leg.inputs.resize(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Tensor& part = leg.inputs[i];
      if (!batch_axes_[i]) {
        part = inputs_[i];
        continue;
      }
      const size_t axis = *batch_axes_[i];
      Dims dims = inputs_[i].dims;
      dims[axis] = batch;
      if (part.dims != dims) part = Tensor::zeros(inputs_[i].type, dims);
      const int64_t real = std::min(batch, items_ - first);
      copy_positions(inputs_[i], first, part, 0, axis, real);
      // Zeros might be out of a model's domain.
      for (int64_t pad = real; pad < batch; ++pad)
        copy_positions(inputs_[i], items_ - 1, part, pad, axis, 1);
    }
    leg.session->set_inputs(leg.inputs);
  }

  void gather(const Tensors& parts, int64_t first, int64_t batch) {
    outputs_.resize(parts.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      const Tensor& part = parts[i];
      if (part.dims.empty() || part.dims[0] % batch != 0) {
        throw Error(
            "one of its outputs, {}, does not start with the batch, so calls cannot be split",
            format_dims(part.dims));
      }
      const int64_t rows = part.dims[0] / batch;
      Dims dims = part.dims;
      dims[0] = rows * items_;
      if (first > 0 && outputs_[i].dims != dims)
        throw Error("its outputs' sizes follow the data, so calls cannot be split");
      if (outputs_[i].dims != dims) outputs_[i] = Tensor::zeros(part.type, dims);
      copy_positions(part, 0, outputs_[i], first * rows, 0, rows * std::min(batch, items_ - first));
    }
  }

  std::vector<int64_t> calls_;
  BatchAxes batch_axes_;
  int64_t items_;
  std::map<int64_t, Leg> legs_;
  Tensors inputs_;
  Tensors outputs_;
};

// The batches of the option calls=1300 or calls=3x1024+900, if the target has it. Throws
// UsageError.
std::optional<std::vector<int64_t>> calls_of(const Target& target) {
  constexpr int64_t kMost = 1 << 24;
  const auto text = target.option("calls");
  if (!text) return std::nullopt;
  std::vector<int64_t> calls;
  for (const std::string& term : split(*text, '+')) {
    const size_t times = term.find('x');
    const int64_t repeats =
        times == std::string::npos ? 1 : parse_count(term.substr(0, times), kMost);
    calls.insert(calls.end(), repeats, parse_count(term.substr(times + 1), kMost));
  }
  return calls;
}

}  // namespace

Sessions open_sessions(const Setup& setup, const BatchAxes& batch_axes, double& preparing_seconds) {
  const Engine& engine = engine_of(setup.target);
  const auto open = [&](Setup each) {
    preparing_seconds += seconds_taken([&] { prepare(each); });
    return engine.open(each);
  };
  const auto calls = calls_of(setup.target);
  if (!calls) return open(setup);
  if (batch_axes.empty() || !batch_axes[0]) throw Error("its input has no batch dimension");
  const int64_t items = setup.shapes[0][*batch_axes[0]];
  const int64_t total = std::reduce(calls->begin(), calls->end());
  if (total < items || total - calls->back() >= items) {
    throw Error("calls={} does not make a batch of {}", *setup.target.option("calls"), items);
  }
  std::vector<std::unique_ptr<Routed>> streams(setup.target.streams());
  for (auto& stream : streams) stream = std::make_unique<Routed>(*calls, batch_axes, items);
  for (const int64_t batch : std::set(calls->begin(), calls->end())) {
    Setup leg = setup;
    for (size_t i = 0; i < batch_axes.size(); ++i) {
      if (batch_axes[i]) leg.shapes[i][*batch_axes[i]] = batch;
    }
    Sessions sessions = open(leg);
    for (size_t i = 0; i < streams.size(); ++i) streams[i]->add(batch, std::move(sessions[i]));
  }
  return {std::make_move_iterator(streams.begin()), std::make_move_iterator(streams.end())};
}

}  // namespace flatout::engines
