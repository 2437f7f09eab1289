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
  // A ring has room for twice the rows that it holds.
  return {stage.block, stage.block[kY], 2 * bytes,
          bytes * kNsPerByte + stage.flops_per_pixel * ns_per_flop, kNsToQueue};
}

// All stages step together, so that each kernel is large and each ring holds one step.
std::vector<Traits> traits_of(const Stages& stages, const Device& device) {
  std::vector<Traits> traits;
  for (const Stage& stage : stages) traits.push_back(traits_of(stage, device));
  const auto add_crossing = [&](size_t stage) {
    traits[stage].bytes_per_pixel += static_cast<double>(
        Bus::kStepsHeld * stages[stage].shape.channels * size_of(ElementType::kFloat32));
  };
  for (size_t i = 0; i < stages.size(); ++i) {
    const auto* keep = std::get_if<graph::Keep>(&stages[i].op);
    if (keep != nullptr && keep->kind == graph::Keep::Kind::kPixels)
      add_crossing(stages[i].sources.front().stage);
    if (stages[i].sources.empty()) add_crossing(i);
  }
  add_crossing(stages.size() - 1);
  traits.back().sets_pace = true;
  return traits;
}

}  // namespace

Executor::Executor(const graph::Frame& frame, Device& device, int gpu)
    : device_(device),
      gpu_(gpu),
      image_offset_(frame.image_offset),
      result_offset_{frame.wanted[kY].begin, frame.wanted[kX].begin},
      stages_(fuse(frame.graph, conv_abilities())),
      traits_(traits_of(stages_, device)) {
  for (size_t i = 0; i < stages_.size(); ++i) layers_.push_back(make_layer({stages_, i, device}));
}

// A step must take far longer than the call that queues it, and give each processor many tiles.
std::vector<double> Executor::step_sizes() const {
  std::vector<double> sizes;
  for (const double bytes_each : {768, 384, 192, 96, 48, 12, 0})
    sizes.push_back(bytes_each * device_.threads_at_once);
  return sizes;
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
        std::min(2 * held[i], rows.size()));
    offsets.push_back(offsets.back() + round_up(ring.capacity * columns.size() * ring.view.packs *
                                                    device_.pack_bytes(),
                                                kAlignment));
  }
  if (std::exchange(device_.may_hold_too_much, false) &&
      device_.ring_memory.bytes() != offsets.back()) {
    if (device_.ring_memory.bytes() > Device::kScratchBytes) device_.ring_memory = {};
    device_.bus.drop_grown_slots();
  }
  device_.reserve(device_.ring_memory, offsets.back());
  for (size_t i = 0; i < stages_.size(); ++i)
    device_.rings[i].view.data = device_.ring_memory.data() + offsets[i];
}

void Executor::make_room(int stage, Range rows, int64_t first_needed) {
  Ring& ring = device_.rings[stage];
  if (rows.end - ring.view.origin[kY] <= ring.capacity) return;
  const std::byte* from = device_.row_of(ring.view, first_needed);
  if (first_needed < rows.begin) {
    check(cudaMemcpyAsync(ring.view.data, from, device_.row_of(ring.view, rows.begin) - from,
                          cudaMemcpyDeviceToDevice, device_.stream),
          "move rows");
  }
  ring.view.origin[kY] = first_needed;
}

void Executor::take_step(const Schedule& schedule, int stage, Range rows, int64_t first_needed) {
  device_.stopwatch.time(device_.stream, stage_seconds_.empty() ? nullptr : &stage_seconds_[stage],
                         [&] {
                           make_room(stage, rows, first_needed);
                           layers_[stage]->run({rows, schedule.area(stage)[kX]});
                         });
}

void Executor::take_whole(const Schedule& schedule, int stage) {
  const Range rows = schedule.area(stage)[kY];
  take_step(schedule, stage, rows, rows.begin);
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
    for (int stage = 1; stage < std::ssize(stages_); ++stage) take_whole(schedule, stage);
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
    return schedule.play([&](int stage, Range rows, int64_t first_needed) {
      take_step(schedule, stage, rows, first_needed);
      if (stage + 1 == std::ssize(stages_)) outlet.send(rows);
    });
  }
  take_whole(schedule, 0);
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

void Executor::run(Rect area, Step step, PixelSource& source, PixelSink& sink, Store& store) {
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
      {area[kY].shifted(result_offset_[kY]), area[kX].shifted(result_offset_[kX])}, step);
  lay_out_rings(schedule);
  for (size_t i = 0; i < layers_.size(); ++i) layers_[i]->begin_rectangle(schedule.area(i));
  Outlet outlet(device_, sink, area, result_offset_);
  play(schedule, {area, step, device_.moves}, outlet);
  last_ = {area, step, device_.moves};
  outlet.close();
  for (const auto& layer : layers_) layer->end_rectangle();
  device_.stopwatch.settle();
  refuse_overflow();
}

std::vector<double> Executor::take_stage_seconds() {
  return std::exchange(stage_seconds_, std::vector<double>(stages_.size()));
}

}  // namespace flatout::stream::cuda
