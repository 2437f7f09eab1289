#include "stream/cpu/executor.h"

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

}  // namespace

Executor::Executor(const graph::Frame& frame, const Kernels& kernels, int threads)
    : kernels_(kernels),
      result_offset_{frame.wanted[kY].begin, frame.wanted[kX].begin},
      stages_(fuse(with_thin_convolutions_stacked(frame.graph, kernels.lanes),
                   conv_abilities(kernels))),
      workspace_(threads) {
  workspace_.image_offset = frame.image_offset;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Layer& layer = *layers_.emplace_back(make_layer({stages_, i, kernels, threads}));
    traits_.push_back(layer.traits());
    const Needs needs = layer.needs();
    needs_.weights += needs.weights;
    needs_.scratch = std::max(needs_.scratch, needs.scratch);
    needs_.shared_scratch = std::max(needs_.shared_scratch, needs.shared_scratch);
  }
}

double Executor::fixed_bytes() const {
  const int64_t floats =
      needs_.weights + needs_.shared_scratch + needs_.scratch * workspace_.team.size();
  return static_cast<double>(floats) * sizeof(float);
}

double Executor::step_bytes() const { return 512.0 * 1024 * workspace_.team.size(); }

void Executor::load() {
  fixed_memory_ = Pages(static_cast<int64_t>(fixed_bytes() / sizeof(float)));
  touch(fixed_memory_.data(), needs_.weights, workspace_.team);
  float* next = fixed_memory_.data();
  const auto take = [&](int64_t floats) { return std::exchange(next, next + floats); };
  for (const auto& layer : layers_) {
    layer->load_weights(take(layer->needs().weights), workspace_.team);
  }
  workspace_.shared_scratch = take(needs_.shared_scratch);
  for (Worker& worker : workspace_.workers) worker.scratch = take(needs_.scratch);
}

void Executor::lay_out_rings(const Schedule& schedule) {
  const std::vector<int64_t> held = schedule.rows_held();
  workspace_.rings.clear();
  int64_t floats = 0;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const int64_t planes = ceil_div(stages_[i].shape.channels, kernels_.lanes);
    workspace_.rings.push_back({nullptr, schedule.area(i)[kX], held[i], planes, kernels_.lanes});
    floats += workspace_.rings.back().floats();
  }
  if (floats > ring_memory_.size()) {
    ring_memory_ = {};
    // Inner rectangles need a little more than the first. What stays untouched costs nothing.
    ring_memory_ = Pages(floats + floats / 4);
    touch(ring_memory_.data(), floats, workspace_.team);
  }
  float* next = ring_memory_.data();
  for (Ring& ring : workspace_.rings) ring.data = std::exchange(next, next + ring.floats());
  for (const auto& layer : layers_) layer->begin_rectangle(workspace_);
}

void Executor::run(Rect area, double step_bytes, PixelSource& source, PixelSink& sink) {
  if (fixed_memory_.data() == nullptr) load();
  const Schedule schedule(
      stages_, traits_,
      {area[kY].shifted(result_offset_[kY]), area[kX].shifted(result_offset_[kX])}, step_bytes);
  lay_out_rings(schedule);
  workspace_.image = &source;
  schedule.play([&](int stage, Range rows) {
    const double start = stage_seconds_.empty() ? 0 : now_seconds();
    if (stage == 0) source.await(rows.end - workspace_.image_offset[kY]);
    layers_[stage]->run({rows, schedule.area(stage)[kX]}, workspace_);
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
  workspace_.for_each_piece(area, kPixelsPerTask, [&](int64_t y, Range columns, Worker& worker) {
    sink.write(y, columns,
               worker.samples(workspace_.rings.back(), stages_.back().shape.channels,
                              y + result_offset_[kY], columns.begin + result_offset_[kX]));
  });
  sink.finished(area);
}

}  // namespace flatout::stream::cpu
