#include <cmath>

#include "evidence/readers.h"
#include "evidence/timelines/builder.h"
#include "evidence/trace_events.h"

namespace flatout::evidence {
namespace {

using records::kNoCorrelation;
using records::kNoStream;
using records::WorkKind;

// A double holds microseconds since the epoch to a quarter, but its product with 1000 less well.
Range time_of(const Event& event) {
  const double whole_us = std::floor(*event.start_us);
  const Range whole = time_range(1e3 * whole_us, 0);
  if (whole.end < whole.begin) return whole;
  return time_range(1e3 * (*event.start_us - whole_us), 1e3 * *event.duration_us)
      .shifted(1000 * static_cast<int64_t>(whole_us));
}

class KinetoReader {
 public:
  void take_event(const Event& event) {
    if (!event.start_us || !event.duration_us || !event.arguments) return;
    const auto is = [&](auto... categories) { return ((event.category == categories) || ...); };
    if (is("cuda_runtime", "cuda_driver", "Runtime", "runtime")) {
      builder_.add_call(event.process, {time_of(event), correlation_of(*event.arguments),
                                        builder_.name(event.name)});
    } else if (is("kernel", "Kernel", "gpu_memset", "Memset", "gpu_memcpy", "Memcpy")) {
      take_work(event, is("gpu_memcpy", "Memcpy"));
    } else if (is("cuda_sync")) {
      take_wait(event.name, *event.arguments);
    }
  }

  void take_member(std::string_view key, Element value) {
    if (key == "baseTimeNanoseconds") origin_ns_ = integer_of(value).value_or(0);
    if (key == "host_name") host_ = text_of(value);
    if (key == "distributedInfo" && value.is_object())
      rank_ = integer_at(Object(value), "rank").value_or(0);
    if ((key != "deviceProperties" && key != "computeProperties") || !value.is_array()) return;
    for (const Element gpu : simdjson::dom::array(value)) {
      if (gpu.is_object())
        common_.gpus[integer_at(Object(gpu), "id").value_or(0)].name = text_at(Object(gpu), "name");
    }
  }

  std::vector<records::Timeline> finish() && {
    // Ranks each have a GPU of their own, whatever number it has for them.
    for (const int64_t device : devices_) {
      records::Gpu& gpu = common_.gpus[device];
      gpu.identity = fmt::format("{} {} {} {}", host_, rank_, device, gpu.name);
    }
    common_.clock = kEpochClock;
    return std::move(builder_).finish(common_, origin_ns_);
  }

 private:
  static int64_t correlation_of(Object arguments) {
    return integer_at(arguments, "correlation").value_or(kNoCorrelation);
  }

  // Streams are numbered through the process with CUDA, and for each device with ROCm.
  int32_t stream_at(Object arguments, std::string_view key, int64_t device) {
    constexpr int64_t kFirstDefaultStream = 7;
    const int64_t number = integer_at(arguments, key).value_or(0);
    if (number < 0 || number == UINT32_MAX) return kNoStream;
    const int32_t index = builder_.stream({std::nullopt, device, number});
    builder_.stream_at(index).device = device;
    if (number == kFirstDefaultStream)
      builder_.stream_at(index).kind = records::Stream::Kind::kDefault;
    return index;
  }

  void take_work(const Event& event, bool is_copy) {
    const Object arguments = *event.arguments;
    const int64_t device = integer_at(arguments, "device").value_or(event.process);
    records::DeviceWork work{time_of(event),
                             correlation_of(arguments),
                             0,
                             builder_.name(event.name),
                             stream_at(arguments, "stream", device),
                             kind_by_name(event.name)};
    if (work.stream == kNoStream || event.name == "Marker") return;
    if (is_copy && work.kind == WorkKind::kKernel) work.kind = WorkKind::kDeviceCopy;
    if (work.kind != WorkKind::kKernel) {
      work.bytes = integer_at(arguments, "bytes").value_or(0);
      work.is_pageable = contains(event.name, "Pageable");
    }
    devices_.insert(device);
    builder_.add_work(work);
  }

  void take_wait(std::string_view kind, Object arguments) {
    const int64_t device = integer_at(arguments, "device").value_or(0);
    records::Wait wait{correlation_of(arguments)};
    if (kind == "Stream Sync") {
      wait.stream = stream_at(arguments, "stream", device);
      wait.until = wait.correlation;
    } else if (const auto record = integer_at(arguments, "wait_on_cuda_event_record_corr_id");
               record > 0) {
      wait.stream = stream_at(arguments, "wait_on_stream", device);
      wait.until = *record;
    }
    if (kind == "Stream Wait Event") wait.waiting_stream = stream_at(arguments, "stream", device);
    builder_.add_wait(wait);
  }

  TimelineBuilder builder_;
  records::Timeline common_;
  std::set<int64_t> devices_;
  std::string host_;
  int64_t rank_ = 0;
  int64_t origin_ns_ = 0;
};

}  // namespace

void read_kineto(Input& input, records::Evidence& evidence) {
  KinetoReader reader;
  read_trace_events(input, {std::bind_front(&KinetoReader::take_event, &reader),
                            std::bind_front(&KinetoReader::take_member, &reader)});
  evidence.timelines = std::move(reader).finish();
  if (evidence.timelines.empty()) {
    throw Error(
        "is a trace with no GPU calls or kernels in it. With PyTorch, record one with "
        "profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])");
  }
}

}  // namespace flatout::evidence
