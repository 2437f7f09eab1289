#include "stream/cuda/executor.h"

#include "stream/cuda/host_layers.h"
#include "stream/fusion.h"

namespace flatout::stream::cuda {
namespace {

ConvAbilities conv_abilities() {
  const auto is_dense = [](const Stage& stage) {
    return std::get<graph::Conv>(stage.op).groups == 1;
  };
  return {is_dense, is_dense,
          [](const Stage&, int64_t channels) { return 3 * channels >= round_up(channels, kPack); }};
}

// Estimates for a mid-range GPU. Only their proportions matter.
Traits traits_of(const Stage& stage, const Device& device) {
  constexpr double kNsPerByte = 0.005;
  constexpr double kNsToQueue = 30000;
  const double ns_per_flop = device.precision == "fp32" ? 1e-4 : 2e-5;
  const auto bytes = static_cast<double>(packs_for(stage.shape.channels) * device.pack_bytes());
  // Steps of one size let cuDNN use one plan, and our own tiles have 8 rows. A ring has room for
  // twice the rows that it holds.
  const int64_t granule = std::holds_alternative<graph::Conv>(stage.op) ? 8 : 1;
  return {stage.block, granule * stage.block[kY], 2 * bytes,
          bytes * kNsPerByte + stage.flops_per_pixel * ns_per_flop, kNsToQueue};
}

}  // namespace

Executor::Executor(const graph::Frame& frame, Device& device, int gpu)
    : device_(device),
      gpu_(gpu),
      image_offset_(frame.image_offset),
      result_offset_{frame.wanted[kY].begin, frame.wanted[kX].begin},
      stages_(fuse(frame.graph, conv_abilities())) {
  for (size_t i = 0; i < stages_.size(); ++i) {
    layers_.push_back(make_layer({stages_, i, device}));
    traits_.push_back(traits_of(stages_[i], device));
  }
}

double Executor::weight_bytes() const {
  double bytes = 0;
  for (const auto& layer : layers_) bytes += layer->weight_bytes();
  return bytes;
}

void Executor::lay_out_rings(const Schedule& schedule) {
  constexpr int64_t kAlignment = 256;
  const std::vector<int64_t> held = schedule.rows_held();
  device_.rings.clear();
  std::vector<int64_t> offsets{0};
  for (size_t i = 0; i < stages_.size(); ++i) {
    const auto [rows, columns] = schedule.area(i);
    const int64_t channels = stages_[i].shape.channels;
    const Ring& ring = device_.rings.emplace_back(
        View{nullptr, {rows.begin, columns.begin}, columns.size(), packs_for(channels), channels},
        held[i], std::min(2 * held[i], rows.size()));
    offsets.push_back(offsets.back() + round_up(ring.capacity * columns.size() * ring.view.packs *
                                                    device_.pack_bytes(),
                                                kAlignment));
  }
  std::byte* memory = device_.reserve(device_.ring_memory, offsets.back());
  for (size_t i = 0; i < stages_.size(); ++i) device_.rings[i].view.data = memory + offsets[i];
  // A fused convolution adds zero times what was in its place, which must then be finite.
  check(cudaMemsetAsync(memory, 0, offsets.back(), device_.stream), "clear its buffers");
}

void Executor::make_room(int stage, Range rows) {
  Ring& ring = device_.rings[stage];
  if (rows.end - ring.view.origin[kY] <= ring.capacity) return;
  const int64_t first = rows.end - ring.rows_held;
  const std::byte* from = device_.row_of(ring.view, first);
  if (first < rows.begin) {
    check(cudaMemcpyAsync(ring.view.data, from, device_.row_of(ring.view, rows.begin) - from,
                          cudaMemcpyDeviceToDevice, device_.stream),
          "move rows");
  }
  ring.view.origin[kY] = first;
}

void Executor::step(const Schedule& schedule, int stage, Range rows) {
  device_.stopwatch.time(device_.stream, stage_seconds_.empty() ? nullptr : &stage_seconds_[stage],
                         [&] {
                           make_room(stage, rows);
                           layers_[stage]->run({rows, schedule.area(stage)[kX]});
                         });
}

// Launches dominate where each stage has one step.
bool Executor::can_be_recorded(const Schedule& schedule) const {
  bool is_plain = stage_seconds_.empty() && layers_.size() > 1;
  schedule.play([&](int stage, Range rows) {
    is_plain = is_plain && rows == schedule.area(stage)[kY] &&
               (stage == 0 || !layers_[stage]->uses_host());
  });
  return is_plain;
}

void Executor::record(const Schedule& schedule) {
  using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
  const auto end = [&](cudaGraph_t* graph) { return cudaStreamEndCapture(device_.stream, graph); };
  check(cudaStreamBeginCapture(device_.stream, cudaStreamCaptureModeThreadLocal), "record a graph");
  try {
    for (int stage = 1; stage < std::ssize(stages_); ++stage)
      step(schedule, stage, schedule.area(stage)[kY]);
  } catch (...) {
    const Graph unfinished("record a graph", end);
    throw;
  }
  const Graph graph("record a graph", end);
  graph_ = {"prepare a graph", cudaGraphInstantiateWithFlags, static_cast<cudaGraph_t>(graph),
            0ULL};
}

void Executor::play(const Schedule& schedule, const Circumstances& now, Outlet& outlet) {
  if (now != last_ || !can_be_recorded(schedule)) {
    graph_ = {};
    return schedule.play([&](int stage, Range rows) {
      step(schedule, stage, rows);
      if (stage + 1 == std::ssize(stages_)) outlet.send(rows);
    });
  }
  step(schedule, 0, schedule.area(0)[kY]);
  if (graph_ == nullptr) record(schedule);
  check(cudaGraphLaunch(graph_, device_.stream), "start a graph");
  outlet.send(schedule.area(stages_.size() - 1)[kY]);
}

void Executor::refuse_overflow() const {
  if (device_.overflow.bytes() == 0 || device_.overflow.fetch<int>(1, device_.stream).front() == 0)
    return;
  device_.overflow.assign(std::vector{0}, device_.stream);
  throw Error("it overflows in {}; run it in bf16, tf32 or fp32", device_.precision);
}

void Executor::run(Rect area, double step_bytes, PixelSource& source, PixelSink& sink,
                   Store& store) {
  check(cudaSetDevice(gpu_), "select the GPU");
  device_.bus.abandon();
  device_.stopwatch.discard();
  device_.image = &source;
  device_.image_offset = image_offset_;
  device_.store = &store;
  for (size_t i = 0; !is_loaded_ && i < layers_.size(); ++i) layers_[i]->load();
  is_loaded_ = true;

  const Schedule schedule(
      stages_, traits_,
      {area[kY].shifted(result_offset_[kY]), area[kX].shifted(result_offset_[kX])}, step_bytes);
  lay_out_rings(schedule);
  for (size_t i = 0; i < layers_.size(); ++i) layers_[i]->begin_rectangle(schedule.area(i));
  Outlet outlet(device_, sink, area, result_offset_);
  play(schedule, {area, step_bytes, device_.moves}, outlet);
  last_ = {area, step_bytes, device_.moves};
  outlet.close();
  for (const auto& layer : layers_) layer->end_rectangle();
  device_.stopwatch.settle();
  refuse_overflow();
}

std::vector<double> Executor::take_stage_seconds() {
  return std::exchange(stage_seconds_, std::vector<double>(stages_.size()));
}

}  // namespace flatout::stream::cuda
