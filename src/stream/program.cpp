#include "stream/program.h"

namespace flatout::stream {
namespace {

constexpr double kMostStoredInMemory = 128 * kMegabyte;

int64_t first_row_of(const Program::Pass& pass, int64_t result_row) {
  const Stages& stages = pass.executor->stages();
  const Range remaining{pass.wanted[kY].begin + result_row, pass.wanted[kY].end};
  if (!is_image(stages.front().op) || remaining.empty()) return INT64_MAX;
  return stage_ranges(stages, pass.executor->traits(), kY, remaining).front().begin -
         pass.image_offset[kY];
}

// Follows a pass that has no result of its own.
class Follower : public PixelSink {
 public:
  Follower(const Program::Pass& pass, PixelSource& source, Program::OnProgress on_progress)
      : pass_(pass), source_(source), on_progress_(std::move(on_progress)) {}

  void await(int64_t /*row_end*/) override {}
  void write(int64_t /*y*/, Range /*columns*/, Samples /*from*/) override {}
  void finished(Rect area) override {
    if (area[kX].end == pass_.wanted[kX].end)
      source_.release_above(first_row_of(pass_, area[kY].end));
    done_ += area[kY].size() * area[kX].size();
    on_progress_(static_cast<double>(done_) /
                 static_cast<double>(pass_.wanted[kY].size() * pass_.wanted[kX].size()));
  }

 private:
  const Program::Pass& pass_;
  PixelSource& source_;
  Program::OnProgress on_progress_;
  int64_t done_ = 0;
};

double flops_of(const graph::Graph& graph) {
  double flops = 0;
  for (const graph::Node& node : graph.nodes)
    flops += node.shape.pixels() * graph::flops_per_pixel(node.op);
  return flops;
}

}  // namespace

Program::Program(graph::Frame frame, Setting setting)
    : frame_(std::move(frame)), setting_(std::move(setting)) {
  setting_.budget = backend().own_budget(setting_.budget);
  plan();
  backend().drop_large_rings();
}

void Program::plan() {
  const Passes cut = cut_into_passes(prepared(frame_.graph, setting_.caution));
  store_.places = cut.stored;
  stored_bytes_ = cut.stored_bytes;
  is_on_disk_ = static_cast<double>(stored_bytes_) >
                std::clamp(setting_.budget.bytes / 4, 0.0, kMostStoredInMemory);

  const bool is_delicate = std::ranges::any_of(frame_.graph.nodes, bounds_values, &graph::Node::op);
  plan_passes(cut, is_delicate ? Weights::kCompact : Weights::kFastest);
  const auto has_bands = [](const Pass& pass) {
    return pass.plan.rectangle[kX] < pass.wanted[kX].size();
  };
  if (!is_delicate &&
      (memory_bytes_ > setting_.budget.bytes || std::ranges::any_of(passes_, has_bands))) {
    Cheapest<Weights> cheapest(setting_.budget);
    cheapest.offer(Weights::kFastest, ns_before(passes_.size()), memory_bytes_);
    plan_passes(cut, Weights::kCompact);
    cheapest.offer(Weights::kCompact, ns_before(passes_.size()), memory_bytes_);
    if (cheapest.best() == Weights::kFastest) plan_passes(cut, Weights::kFastest);
  }
  backend().drop_unused_weights();
}

void Program::plan_passes(const Passes& cut, Weights weights) {
  passes_.clear();
  double fixed_bytes = is_on_disk_ ? 0 : static_cast<double>(stored_bytes_);
  double scratch_bytes = 0;
  for (const graph::Graph& graph : cut.graphs) {
    const Rect wanted = &graph == &cut.graphs.back() ? frame_.wanted : graph.output().area();
    passes_.push_back({backend().make_executor({graph, frame_.image_offset, wanted}, weights),
                       frame_.image_offset, wanted});
    fixed_bytes += passes_.back().executor->weight_bytes();
    scratch_bytes = std::max(scratch_bytes, passes_.back().executor->scratch_bytes());
  }

  memory_bytes_ = 0;
  for (Pass& pass : passes_) {
    const Executor& executor = *pass.executor;
    const bool is_last = &pass == &passes_.back();
    Budget budget = setting_.budget;
    budget.bytes -= fixed_bytes + scratch_bytes;
    // Alpha comes from the image's rows even when the network's input doesn't.
    if (!is_image(executor.stages().front().op)) budget.output_row_bytes += budget.input_row_bytes;
    if (!is_last) budget.output_row_bytes = 0;
    pass.plan = make_plan(executor.stages(), executor.traits(), pass.wanted, executor.step_sizes(),
                          budget, is_last ? setting_.rectangle : std::nullopt);
    memory_bytes_ = std::max(memory_bytes_, fixed_bytes + scratch_bytes + pass.plan.memory_bytes);
  }
}

double Program::ns_before(size_t pass) const {
  double ns = 0;
  for (size_t i = 0; i < pass; ++i) ns += passes_[i].plan.ns;
  return ns;
}

double Program::rough_seconds() const {
  // The planner's times are at the processor's peak, and without files.
  constexpr double kUsualSlowdown = 3;
  return kUsualSlowdown * ns_before(passes_.size()) / 1e9 / backend().speed();
}
double Program::gathering_share() const {
  return ns_before(passes_.size() - 1) / ns_before(passes_.size());
}

double Program::work_factor() const {
  double flops = 0;
  for (const Pass& pass : passes_) {
    const Stages& stages = pass.executor->stages();
    const double factor =
        stream::work_factor(stages, pass.executor->traits(), pass.wanted, pass.plan.rectangle);
    if (passes_.size() == 1) return factor;
    for (const Stage& stage : stages)
      flops += factor * stage.shape.pixels() * stage.flops_per_pixel;
  }
  return std::max(1.0, flops / std::max(1.0, flops_of(frame_.graph)));
}

// Dividing by the deviation of a nearly flat tensor would make a picture out of Winograd's
// rounding.
bool Program::has_found_flatness(const Pass& pass) const {
  constexpr double kLeastContrast = 0.01;
  const auto has_variance = [&](int node) {
    return std::ranges::any_of(passes_, [&](const Pass& later) {
      return std::ranges::count(
                 later.executor->stages(),
                 graph::Op(graph::Statistic{graph::Statistic::Kind::kVariance, node}),
                 &Stage::op) > 0;
    });
  };
  return std::ranges::any_of(pass.executor->stages(), [&](const Stage& stage) {
    const auto* keep = std::get_if<graph::Keep>(&stage.op);
    if (keep == nullptr || keep->kind != graph::Keep::Kind::kSummary) return false;
    double variance = 0;
    double square = 0;
    for (const Moments& channel : store_.moments.at(keep->node)) {
      variance += channel.variance();
      square += channel.squares / channel.count;
    }
    return variance < kLeastContrast * kLeastContrast * square && has_variance(keep->node);
  });
}

void Program::gather(PixelSource& source, const OnProgress& on_progress) {
  store_.moments.clear();
  if (stored_bytes_ > 0 && !store_.pixels)
    store_.pixels.emplace(stored_bytes_,
                          is_on_disk_ ? std::optional(setting_.spill_folder) : std::nullopt);
  for (size_t i = 0; i + 1 < passes_.size(); ++i) {
    Pass& pass = passes_[i];
    Follower follower(pass, source, [&](double done) {
      on_progress((ns_before(i) + done * pass.plan.ns) / ns_before(passes_.size()));
    });
    run(pass, pass.wanted, source, follower);
    source.rewind();
    backend().drop_large_rings();
    if (setting_.caution == Caution::kEverywhere || !has_found_flatness(pass)) continue;
    setting_.caution = Caution::kEverywhere;
    plan();
    return gather(source, on_progress);
  }
}

void Program::run(Rect area, PixelSource& source, PixelSink& sink) {
  run(passes_.back(), area, source, sink);
}

void Program::run(Pass& pass, Rect area, PixelSource& source, PixelSink& sink) {
  for_each_rectangle(area, pass.plan.rectangle, [&](Rect piece) {
    pass.executor->run(piece, pass.plan.step, source, sink, store_);
    if (store_.pixels) store_.pixels->check();
  });
}

int64_t Program::first_row_needed(int64_t result_row) const {
  return first_row_of(passes_.back(), result_row);
}

}  // namespace flatout::stream
