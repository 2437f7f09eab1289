#include "stream/cpu/executor.h"

#include <ranges>

#include "core/clock.h"
#include "stream/cpu/layers/layers.h"
#include "stream/cpu/thin_convolutions.h"

namespace flatout::stream::cpu {

namespace {

// Threads that first touch the same huge page wait for each other, so each touches its own.
void touch(float* memory, int64_t floats, Team& team) {
  constexpr int64_t kPageFloats = 1024;
  constexpr int64_t kHugePageFloats = 512 * kPageFloats;
  team.for_each(ceil_div(floats, kHugePageFloats), [&](int64_t index, int) {
    const int64_t end = std::min(floats, (index + 1) * kHugePageFloats);
    for (int64_t at = index * kHugePageFloats; at < end; at += kPageFloats) memory[at] = 0;
  });
}

// What decides where a convolution's weights lie.
auto layout_of(const Stages& stages, Weights weights, int threads) {
  std::vector<int64_t> layout;
  for (const Stage& stage : stages) {
    const auto* conv = std::get_if<graph::Conv>(&stage.op);
    if (conv == nullptr) continue;
    layout.insert(layout.end(),
                  {-1, stage.block[kY], stage.block[kX], conv->must_round_locally ? 1 : 0,
                   takes_large_tiles(stage, weights, threads) ? 1 : 0});
    for (const Source source : stage.sources)
      layout.insert(layout.end(), {stages[source.stage].shape.channels, source.doubled ? 1 : 0});
  }
  return layout;
}

bool has_same_filters(const Stages& first, const Stages& second) {
  const auto convolutions = std::views::filter(
      [](const Stage& stage) { return std::holds_alternative<graph::Conv>(stage.op); });
  return std::ranges::equal(
      first | convolutions, second | convolutions, [](const Stage& a, const Stage& b) {
        const auto& [one, other] =
            std::tie(std::get<graph::Conv>(a.op), std::get<graph::Conv>(b.op));
        return a.channels == b.channels &&
               one.transposed.has_value() == other.transposed.has_value() &&
               (one.weights == other.weights || *one.weights == *other.weights);
      });
}

}  // namespace

Executor::Executor(const graph::Frame& frame, const Kernels& kernels,
                   std::shared_ptr<Workspace> workspace, Weights weights)
    : kernels_(kernels),
      image_offset_(frame.image_offset),
      result_offset_{frame.wanted[kY].begin, frame.wanted[kX].begin},
      stages_(fuse(with_thin_convolutions_stacked(frame.graph, kernels.lanes),
                   conv_abilities(kernels))),
      layout_(layout_of(stages_, weights, workspace->team.size())),
      workspace_(std::move(workspace)) {
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Layer& layer =
        *layers_.emplace_back(make_layer({stages_, i, kernels, workspace_->team.size(), weights}));
    traits_.push_back(layer.traits());
    const Needs needs = layer.needs();
    needs_.weights += needs.weights;
    needs_.scratch = std::max(needs_.scratch, needs.scratch);
    needs_.shared_scratch = std::max(needs_.shared_scratch, needs.shared_scratch);
  }
  chains_ = Chain::find(stages_, layers_, traits_, workspace_->team.size());
  for (const auto& [stages, layout, memory] : workspace_->packed) {
    if (memory.size() == needs_.weights && layout == layout_ && has_same_filters(stages, stages_))
      weights_ = memory;
  }
}

int64_t Executor::scratch_floats() const {
  return needs_.shared_scratch + needs_.scratch * workspace_->team.size();
}

std::vector<double> Executor::step_sizes() const {
  const double most = 512.0 * 1024 * workspace_->team.size();
  return {most, most / 4, 0};
}

void Executor::load() {
  const bool is_packed = weights_.data() != nullptr;
  if (!is_packed) {
    weights_ = Pages(needs_.weights);
    touch(weights_.data(), needs_.weights, workspace_->team);
  }
  float* next = weights_.data();
  for (const auto& layer : layers_) {
    layer->take_memory(std::exchange(next, next + layer->needs().weights));
    if (!is_packed) layer->pack_weights(workspace_->team);
  }
  workspace_->packed.push_back({stages_, layout_, weights_});
  is_loaded_ = true;
}

void Executor::lay_out_scratch() {
  Pages& memory = workspace_->scratch_memory;
  if (scratch_floats() > memory.size()) memory = Pages(scratch_floats());
  workspace_->shared_scratch = memory.data();
  float* next = memory.data() + needs_.shared_scratch;
  for (Worker& worker : workspace_->workers)
    worker.scratch = std::exchange(next, next + needs_.scratch);
}

void Executor::lay_out_rings(const Schedule& schedule) {
  const std::vector<int64_t> held = schedule.rows_held();
  workspace_->rings.clear();
  int64_t floats = 0;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const int64_t planes = ceil_div(stages_[i].shape.channels, kernels_.lanes);
    workspace_->rings.push_back({nullptr, schedule.area(i)[kX], held[i], planes, kernels_.lanes});
    if (traits_[i].window_rows == 0) floats += workspace_->rings.back().floats();
  }
  for (Chain& chain : chains_) floats += chain.lay_out(schedule);
  if (floats > workspace_->ring_memory.size()) {
    workspace_->ring_memory = {};
    // Inner rectangles need a little more than the first. What stays untouched costs nothing.
    workspace_->ring_memory = Pages(floats + floats / 4);
    touch(workspace_->ring_memory.data(), floats, workspace_->team);
  }
  float* next = workspace_->ring_memory.data();
  for (size_t i = 0; i < stages_.size(); ++i) {
    Ring& ring = workspace_->rings[i];
    if (traits_[i].window_rows == 0) ring.data = std::exchange(next, next + ring.floats());
  }
  for (Chain& chain : chains_) next = chain.take_memory(next);
  for (Worker& worker : workspace_->workers) worker.rings = workspace_->rings;
  for (const auto& layer : layers_) layer->begin_rectangle(*workspace_);
}

void Executor::run(Rect area, Step step, PixelSource& source, PixelSink& sink, Store& store) {
  workspace_->store = &store;
  if (!is_loaded_) load();
  lay_out_scratch();
  const Schedule schedule(
      stages_, traits_,
      {area[kY].shifted(result_offset_[kY]), area[kX].shifted(result_offset_[kX])}, step);
  lay_out_rings(schedule);
  workspace_->image = &source;
  workspace_->image_offset = image_offset_;
  schedule.play([&](int stage, Range rows) {
    const double start = stage_seconds_.empty() ? 0 : now_seconds();
    if (is_image(stages_[stage].op)) source.await(rows.end - image_offset_[kY]);
    const auto chain = std::ranges::find(chains_, stage, &Chain::last_stage);
    if (chain != chains_.end()) {
      chain->run(rows, *workspace_, stage_seconds_);
    } else if (traits_[stage].window_rows == 0) {
      layers_[stage]->run({rows, schedule.area(stage)[kX]}, *workspace_);
    }
    if (stage + 1 == std::ssize(stages_)) {
      emit({rows.shifted(-result_offset_[kY]).within(area[kY]), area[kX]}, sink);
    }
    if (start > 0) stage_seconds_[stage] += now_seconds() - start;
  });
}

std::string Executor::kernel_name(size_t stage) const {
  return std::string(cpu::kernel_name(stages_[stage])) + "_" + kernels_.name;
}

std::vector<double> Executor::take_stage_seconds() {
  return std::exchange(stage_seconds_, std::vector<double>(stages_.size()));
}

void Executor::emit(Rect area, PixelSink& sink) {
  if (area[kY].empty()) return;
  constexpr int64_t kPixelsPerTask = 512;
  sink.await(area[kY].end);
  workspace_->for_each_piece(area, kPixelsPerTask, [&](int64_t y, Range columns, Worker& worker) {
    sink.write(y, columns,
               worker.samples(workspace_->rings.back(), stages_.back().shape.channels,
                              y + result_offset_[kY], columns.begin + result_offset_[kX]));
  });
  sink.finished(area);
}

}  // namespace flatout::stream::cpu
