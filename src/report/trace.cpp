#include <cmath>

#include "records/labels.h"
#include "report/json_document.h"
#include "report/results_json.h"

namespace flatout::report {
namespace {

using records::Result;

constexpr int kLayersTrack = 1000;

Json name_event(const char* what, int process, int track, const std::string& name) {
  return {
      {"ph", "M"}, {"name", what}, {"pid", process}, {"tid", track}, {"args", {{"name", name}}}};
}

// Slices of a track may not overlap, so a queued call is shown from when the one before it ends.
class Track {
 public:
  Track(Json& events, int process, int track, const std::string& name)
      : events_(events), process_(process), track_(track) {
    events.push_back(name_event("thread_name", process, track, name));
  }

  void add(const std::string& name, double start_seconds, double seconds, const Json& arguments) {
    const int64_t start_ns = std::max<int64_t>(free_ns_, std::llround(1e9 * start_seconds));
    free_ns_ = std::max<int64_t>(start_ns, std::llround(1e9 * (start_seconds + seconds))) + 1;
    events_.push_back({{"ph", "X"},
                       {"name", name},
                       {"pid", process_},
                       {"tid", track_},
                       {"ts", static_cast<double>(start_ns) / 1e3},
                       {"dur", static_cast<double>(free_ns_ - 1 - start_ns) / 1e3},
                       {"args", arguments}});
  }

 private:
  Json& events_;
  int process_;
  int track_;
  int64_t free_ns_ = 0;
};

}  // namespace

std::string to_trace(const records::Results& results) {
  double origin = INFINITY;
  for (const Result& result : results) {
    if (!result.blocks.empty()) origin = std::min(origin, result.blocks.front().start_seconds);
  }
  const records::Labels labels(results);
  Json events = Json::array();
  int process = 0;
  for (const Result& result : results) {
    if (!result.is_measured()) continue;
    events.push_back(name_event("process_name", ++process, 0, labels(result)));
    std::vector<Track> streams;
    streams.reserve(result.streams);
    for (int stream = 1; stream <= result.streams; ++stream) {
      streams.emplace_back(events, process, stream, "stream " + std::to_string(stream));
    }
    for (const records::Block& block : result.blocks) {
      for (const records::Call& call : block.samples) {
        streams[call.stream].add("call", block.start_seconds - origin + call.start_seconds,
                                 call.seconds, {{"latency_ms", 1e3 * call.seconds}});
      }
    }
    if (!result.profile) continue;
    Track layers(events, process, kLayersTrack, "layers of a profiled call");
    for (const records::Layer& layer : result.profile->layers) {
      layers.add(layer.name, layer.start_seconds, layer.seconds,
                 {{"op", layer.op}, {"kernel", layer.kernel}, {"device", layer.device}});
    }
  }
  return dump({{"displayTimeUnit", "ms"}, {"traceEvents", events}}, -1);
}

}  // namespace flatout::report
