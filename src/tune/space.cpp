#include "tune/space.h"

namespace flatout::tune {
namespace {

bool is_cpu(const Point& point) { return point.target.device == "cpu"; }

bool wants_streams(const Demands& demands) {
  return demands.goal == measure::Goal::kThroughput || demands.load.has_rate();
}

Point with_layout(Point point, int64_t threads, int64_t streams) {
  point = point.with("threads", threads).with("streams", streams);
  if (streams == 1) point.target.options.erase("streams");
  return point;
}

int64_t position_of(const std::vector<int64_t>& values, int64_t value) {
  return std::min(std::ranges::lower_bound(values, value) - values.begin(), std::ssize(values) - 1);
}

}  // namespace

Point Space::defaults(const Point& family) {
  return family.target.option("threads") ? family : family.with("threads", "default");
}

Point Space::plain(const Point& family) const {
  const int64_t index = std::ranges::upper_bound(threads, physical_cores) - threads.begin();
  return family.target.option("threads")
             ? family
             : family.with("threads", threads[std::max<int64_t>(index, 1) - 1]);
}

Points Space::starts(const Point& family, const Demands& demands) const {
  const Point first = plain(family);
  const int64_t all = first.target.threads().value_or(physical_cores);
  if (family.target.option("streams") || !first.target.threads()) return {first};
  if (!streams.empty()) {
    return {
        with_layout(first, is_cpu(family) ? std::max(all, streams.front()) : all, streams.front())};
  }
  if (family.target.engine == "benchmark_model") return {first};
  const int64_t most = is_cpu(family) ? std::min<int64_t>(all, engines::kMaxStreams) : 2;
  if (wants_streams(demands) && most > 1) return {first, with_layout(first, all, most)};
  return {first};
}

Points Space::other_threads(const Point& family, const Point& point, const Demands& demands) const {
  if (!point.target.threads()) return {};
  const int64_t now_threads = *point.target.threads();
  const int64_t now_streams = point.target.streams();
  std::vector<int64_t> stream_counts = streams;
  if (family.target.option("streams") || family.target.engine == "benchmark_model" ||
      (streams.empty() && !wants_streams(demands))) {
    stream_counts = {now_streams};
  } else if (streams.empty()) {
    stream_counts = {1, std::max<int64_t>(1, now_streams / 2), now_streams, 2 * now_streams,
                     is_cpu(point) ? now_threads : 4};
  }
  Points points;
  const auto add = [&](int64_t thread_count, int64_t stream_count) {
    const bool fits =
        is_cpu(point) ? stream_count <= thread_count : stream_count <= 8 || !streams.empty();
    if (fits && stream_count <= engines::kMaxStreams)
      points.push_back(with_layout(point, thread_count, stream_count));
  };
  for (const int64_t count : stream_counts) add(now_threads, count);
  if (family.target.option("threads") || !is_cpu(point)) return points;
  const int64_t position = position_of(threads, now_threads);
  for (const int64_t other : {position - 1, position + 1, position - 2, position - 4, int64_t{0}}) {
    if (other < 0 || other >= std::ssize(threads)) continue;
    const bool follows = stream_counts.size() > 1 && streams.empty() && now_streams > 1;
    add(threads[other],
        follows ? std::max<int64_t>(1, threads[other] * now_streams / now_threads) : now_streams);
  }
  return points;
}

Points Space::other_batches(const Point& point, int stride) const {
  Points points;
  if (batches.empty()) return points;
  const int64_t position = position_of(batches, point.batch);
  for (const int64_t step : {stride, 2 * stride, -stride}) {
    points.push_back(
        point.at(batches[std::clamp<int64_t>(position + step, 0, std::ssize(batches) - 1)]));
  }
  return points;
}

Points Space::other_switches(const Point& family, const Point& point) {
  using Switch =
      std::array<const char*, 3>;  // The engine, the option, and what it isn't by default.
  static constexpr std::array kSwitches{
      Switch{"ort", "denormals", "flush"}, Switch{"ort", "spin", "0"},
      Switch{"ort", "pin", "1"},           Switch{"openvino", "denormals", "flush"},
      Switch{"openvino", "pin", "0"},      Switch{"openvino", "pin", "1"},
      Switch{"trtexec", "graph", "1"}};
  Points points;
  for (const auto& [engine, option, value] : kSwitches) {
    if (point.target.engine != engine || (!is_cpu(point) && point.target.engine != "trtexec") ||
        family.target.option(option))
      continue;
    // A lone thread has no pool.
    const bool is_idle = point.target.engine == "ort" && point.target.threads_a_stream() == 1 &&
                         option != std::string_view("denormals");
    if (!is_idle) points.push_back(point.with(option, value));
  }
  return points;
}

}  // namespace flatout::tune
