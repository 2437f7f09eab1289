#include "measure/load_driver.h"

#include <barrier>
#include <future>
#include <thread>

#include "core/clock.h"
#include "core/machine.h"
#include "measure/statistics.h"

namespace flatout::measure {

using records::Call;

// One stream's calls in one block.
struct alignas(128) LoadDriver::Tally {
  static constexpr size_t kMostSamples = 512;

  double origin = 0;
  int32_t stream = 0;
  int64_t calls = 0;
  int64_t untimed_calls = 0;
  double seconds = 0;
  int64_t stride = 1;
  std::vector<Call> samples;

  void add(double start, double end) {
    if ((calls++ & (stride - 1)) != 0) return;
    samples.push_back(
        {static_cast<float>(start - origin), static_cast<float>(end - start), stream});
    if (samples.size() < kMostSamples) return;
    for (size_t i = 0; i < kMostSamples / 2; ++i) samples[i] = samples[2 * i];
    samples.resize(kMostSamples / 2);
    stride *= 2;
  }
};

LoadDriver::LoadDriver(const engines::Sessions& sessions, records::Load load, int64_t batch,
                       double usual_call_seconds, std::stop_token stop)
    : sessions_(sessions),
      load_(load),
      batch_(batch),
      usual_call_seconds_(usual_call_seconds),
      stop_(std::move(stop)) {}

records::Block LoadDriver::run_block(double seconds) {
  records::Block block{.start_seconds = now_seconds()};
  const double cpu_before = cpu_seconds();
  const double backlog_before = std::max(0.0, lag_seconds_);
  std::vector<Tally> tallies(sessions_.size());
  streams_timing_ = tallies.size();
  std::barrier led_in(std::ssize(tallies), [&]() noexcept {
    const double now = now_seconds();
    first_arrival_ = next_arrival_ = now - lag_seconds_;
    deadline_ = now + seconds;
    first_idle_.reset();
  });
  const auto serve = [&](int32_t stream) {
    Tally& tally = tallies[stream] = {block.start_seconds, stream};
    tally.samples.reserve(Tally::kMostSamples);
    try {
      lead_in(*sessions_[stream], tally, seconds);
    } catch (...) {
      streams_timing_ = 0;
      led_in.arrive_and_drop();
      throw;
    }
    if (!load_.has_rate()) return run_back_to_back(*sessions_[stream], tally, seconds);
    led_in.arrive_and_wait();
    run_on_schedule(*sessions_[stream], tally);
  };
  {
    std::vector<std::future<void>> others;
    for (int32_t stream = 1; stream < std::ssize(tallies); ++stream) {
      others.push_back(std::async(std::launch::async, serve, stream));
    }
    serve(0);
    for (auto& other : others) other.get();
  }

  double calls_per_second = 0;
  double untimed_calls = 0;

  for (const Tally& tally : tallies) {
    block.calls += static_cast<double>(tally.calls);
    untimed_calls += static_cast<double>(tally.untimed_calls);
    if (tally.seconds > 0) calls_per_second += static_cast<double>(tally.calls) / tally.seconds;
    block.samples.insert(block.samples.end(), tally.samples.begin(), tally.samples.end());
  }
  std::vector<double> latencies(block.samples.size());
  std::ranges::transform(block.samples, latencies.begin(), &Call::seconds);
  block.median_seconds = median_of(latencies);
  if (load_.has_rate()) {
    lag_seconds_ = first_idle_.value() - next_arrival_;
    block.seconds = next_arrival_ - first_arrival_ + std::max(0.0, lag_seconds_) - backlog_before;
  } else {
    block.seconds = block.calls / calls_per_second;
  }
  usual_call_seconds_ = block.median_seconds;
  block.items = block.calls * static_cast<double>(batch_);
  block.cpu_seconds = (cpu_seconds() - cpu_before) * block.calls / (block.calls + untimed_calls);
  block.wall_seconds = now_seconds() - block.start_seconds;
  return block;
}

// Another candidate has had the caches, and this one's threads were asleep. A long call hides that.
void LoadDriver::lead_in(engines::Session& session, Tally& tally, double seconds) const {
  constexpr double kLongCallSeconds = 0.15;
  if (usual_call_seconds_ > kLongCallSeconds) return;
  const double end = now_seconds() + (load_.has_rate() ? 0 : seconds / 8);
  do {
    session.run();
    ++tally.untimed_calls;
  } while (now_seconds() < end);
}

void LoadDriver::run_back_to_back(engines::Session& session, Tally& tally, double seconds) {
  const double start = now_seconds();
  double now = start;
  try {
    do {
      const double before = now;
      session.run();
      now = now_seconds();
      tally.add(before, now);
    } while (now - start < seconds);
  } catch (...) {
    streams_timing_ = 0;
    throw;
  }
  tally.seconds = now - start;
  // The other streams' last calls must not find the machine emptier than their first.
  --streams_timing_;
  for (; streams_timing_ > 0 && streams_timing_ < sessions_.size(); ++tally.untimed_calls) {
    session.run();
  }
}

void LoadDriver::run_on_schedule(engines::Session& session, Tally& tally) {
  while (const auto arrival = take_arrival()) {
    constexpr double kLookSeconds = 0.1;
    for (double left = 0; (left = *arrival - now_seconds()) > 0;) {
      if (stop_.stop_requested()) throw Cancelled();
      std::this_thread::sleep_for(std::chrono::duration<double>(std::min(left, kLookSeconds)));
    }
    session.run();
    tally.add(*arrival, now_seconds());
  }
}

std::optional<double> LoadDriver::take_arrival() {
  const std::scoped_lock lock(schedule_mutex_);
  const double now = now_seconds();
  if (next_arrival_ > first_arrival_ && std::max(now, next_arrival_) >= deadline_) {
    first_idle_ = first_idle_.value_or(now);
    return std::nullopt;
  }
  return std::exchange(next_arrival_, next_arrival_ + next_gap());
}

double LoadDriver::next_gap() {
  const double mean = static_cast<double>(batch_) / load_.items_per_second;
  if (load_.kind == records::Load::Kind::kPaced) return mean;
  return std::exponential_distribution(1 / mean)(random_);
}

}  // namespace flatout::measure
