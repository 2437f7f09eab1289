#include "diagnose/timelines/copies.h"

#include <fmt/ranges.h>

#include <set>

#include "core/units.h"
#include "diagnose/timelines/activity.h"
#include "diagnose/timelines/blocking.h"
#include "diagnose/wording.h"

namespace flatout::diagnose {
namespace {

using records::CallSplit;
using records::Finding;
using records::Findings;
using records::Usage;

// Less than this in a whole trace is nobody's problem.
constexpr double kNotableSeconds = 0.5e-3;

void add_to(CallSplit& sum, const CallSplit& call) {
  sum.count += call.count;
  sum.seconds += call.seconds;
  sum.waiting_seconds += call.waiting_seconds;
  sum.copy_seconds += call.copy_seconds;
}

decltype(Finding::evidence) evidence_of(const CallSplit& calls) {
  return {{"call_ms", 1e3 * calls.seconds},
          {"waiting_ms", 1e3 * calls.waiting_seconds},
          {"copy_ms", 1e3 * calls.copy_seconds},
          {"rest_ms", 1e3 * calls.rest_seconds()},
          {"calls", static_cast<double>(calls.count)}};
}

std::string in_numbers(const CallSplit& calls) {
  const auto amount = [](double seconds) {
    return seconds > 0 ? format_duration(seconds) : "none";
  };
  return fmt::format("Of {} in {}, {} is waiting for earlier work and {} is copying.",
                     format_duration(calls.seconds), counted(calls.count, "call"),
                     amount(calls.waiting_seconds), amount(calls.copy_seconds));
}

double whole_seconds(const Usage& usage, const CallSplit& calls) {
  return std::max({usage.span_seconds.value_or(0), usage.busy_seconds, calls.seconds});
}

Finding copy_waits(const CallSplit& calls, const Usage& usage) {
  return {"copy-waits-for-kernels",
          fmt::format("The copy is short: {} blocks until the work queued before it ends. {} It "
                      "waits for {}.",
                      calls.name, in_numbers(calls), name_largest(calls.waited_for)),
          evidence_of(calls),
          fmt::format("Speed up those kernels. A faster copy saves at most {}, and an asynchronous "
                      "one only moves the wait; it frees the host if that has other work to do.",
                      format_duration(calls.copy_seconds)),
          gain_without(calls.waiting_seconds / whole_seconds(usage, calls))};
}

struct Transfer {
  bool is_pageable = false;
  double bytes = 0;
  double seconds = 0;  // Of the copies, also where they outlast their calls.
};

Finding slow_copy(const CallSplit& calls, const Transfer& transfer, const Usage& usage) {
  std::string what = transfer.bytes > 0 ? format_bytes(transfer.bytes) : "data";
  if (transfer.is_pageable) what += " of pageable memory";
  if (transfer.bytes > 0 && transfer.seconds > 0)
    what += fmt::format(" at {} GB/s", format_number(transfer.bytes / transfer.seconds / 1e9));
  Finding finding{
      "slow-copy",
      fmt::format("The copies really are slow: {} moves {}. {}", calls.name, what,
                  in_numbers(calls)),
      evidence_of(calls),
      fmt::format("{}Copy fewer bytes, or copy asynchronously on a stream of its own while the "
                  "device computes. The ceiling is the {} that these calls take.",
                  transfer.is_pageable
                      ? "Use pinned memory (cudaMallocHost, or pin_memory in PyTorch). "
                      : "",
                  format_duration(calls.seconds)),
      gain_without((calls.seconds - calls.waiting_seconds) / whole_seconds(usage, calls))};
  if (transfer.bytes > 0) finding.evidence.emplace_back("bytes", transfer.bytes);
  return finding;
}

bool is_slow(const CallSplit& calls, const Usage& usage) {
  return calls.copy_seconds >= 2 * kNotableSeconds && calls.copy_seconds >= 0.3 * calls.seconds &&
         calls.copy_seconds >= 0.1 * usage.busy_seconds;
}

Finding unexplained(const CallSplit& calls, const Usage& usage) {
  return {
      "cannot-tell",
      fmt::format("The trace cannot tell why {} takes so long: for {} the device shows no work "
                  "that it depends on. {}",
                  calls.name, format_duration(calls.rest_seconds()), in_numbers(calls)),
      evidence_of(calls),
      "An untraced process may have held the GPU, the driver may have been busy, or events were "
      "lost. Record the whole GPU: nsys profile --trace=cuda,osrt --gpuctxsw=true PROGRAM",
      gain_without(calls.rest_seconds() / whole_seconds(usage, calls))};
}

void add_causes(const BlockingCall& call, WorkTotals& totals) {
  for (const auto* work : call.waited_for) totals.add(*work, work->time.within(call.window).size());
}

// The calls that have one cause.
struct Group {
  CallSplit sum;
  std::set<std::string_view> names;
  Transfer transfer;

  void add(const CallSplit& call, std::string_view name) {
    add_to(sum, call);
    names.insert(name);
  }
  CallSplit named() const {
    CallSplit calls = sum;
    calls.name = fmt::to_string(fmt::join(names, " or "));
    return calls;
  }
};

struct WaitingGroup : Group {
  WorkTotals causes;

  void add(const BlockingCall& call, const CallSplit& split, std::string_view name) {
    Group::add(split, name);
    add_causes(call, causes);
  }
  CallSplit with_causes() const {
    CallSplit calls = named();
    calls.waited_for = causes.sorted();
    return calls;
  }
};

class CallJudge {
 public:
  CallJudge(const records::Timeline& timeline, const Coverage& others)
      : timeline_(timeline),
        others_(others),
        waiting_{{{{}, WorkTotals(timeline)}, {{}, WorkTotals(timeline)}}} {}

  void take(const BlockingCall& call) {
    const CallSplit split{"",
                          1,
                          seconds_in(call.call->time.size()),
                          seconds_in(call.waiting_ns),
                          seconds_in(call.copy_ns),
                          call.call->correlation};
    add_to(by_name_[call.call->name], split);
    keep_if_long(call, split);
    // The first calls to free memory set the device up.
    if (call.role == CallRole::kFree) return;
    const std::string_view name = timeline_.names[call.call->name];
    if (is_unexplained(call, split)) return unexplained_.add(split, name);
    if (call.role != CallRole::kCopy) return;
    if (split.waiting_seconds > split.copy_seconds && split.waiting_seconds > 0.3 * split.seconds) {
      waiting_[0].add(call, split, name);
      if (split.waiting_seconds > kNotableSeconds / 2) waiting_[1].add(call, split, name);
    } else if (call.copy != nullptr && (call.copy->is_pageable || !contains(name, "Async"))) {
      Group& group = copying_[call.copy->is_pageable ? 1 : 0];
      group.add(split, name);
      group.transfer.is_pageable = call.copy->is_pageable;
      group.transfer.bytes += static_cast<double>(call.bytes);
      group.transfer.seconds += std::max(split.copy_seconds, seconds_in(call.copy->time.size()));
    }
  }

  Findings finish(Usage& usage) {
    for (const auto& [name, sum] : by_name_)
      usage.calls.emplace_back(sum).name = timeline_.names[name];
    std::ranges::stable_sort(usage.calls, std::greater(), &CallSplit::seconds);
    for (const auto& [call, split] : longest_) {
      WorkTotals totals(timeline_);
      add_causes(call, totals);
      CallSplit& listed = usage.longest_calls.emplace_back(split);
      listed.name = timeline_.names[call.call->name];
      listed.waited_for = totals.sorted();
    }

    Findings findings;
    const double notable =
        std::clamp(usage.span_seconds.value_or(0) / 2, kNotableSeconds / 5, kNotableSeconds);
    // Brief waits are concerned only if they add up.
    const double brief_seconds = waiting_[0].sum.waiting_seconds - waiting_[1].sum.waiting_seconds;
    const CallSplit waiting = waiting_[brief_seconds < notable ? 1 : 0].with_causes();
    if (waiting.waiting_seconds >= notable) findings.push_back(copy_waits(waiting, usage));
    for (const Group& group : copying_) {
      if (is_slow(group.sum, usage))
        findings.push_back(slow_copy(group.named(), group.transfer, usage));
    }
    if (unexplained_.sum.rest_seconds() > 0.05 * whole_seconds(usage, unexplained_.sum)) {
      findings.push_back(unexplained(unexplained_.named(), usage));
      if (hides_events(timeline_)) {
        findings.back().summary +=
            " Its streams also wait for events that the trace does not name.";
        findings.back().advice +=
            " To name the events, add --cuda-event-trace=true, or in PyTorch set "
            "enable_cuda_sync_events.";
      }
    }
    return findings;
  }

 private:
  bool is_unexplained(const BlockingCall& call, const CallSplit& split) const {
    // The host passes pageable memory through a buffer, and no slower than this.
    constexpr double kStagedBytesPerSecond = 1e9;
    const bool is_staged = call.copy != nullptr && call.copy->is_pageable;
    const double rest = split.rest_seconds() - seconds_in(others_.size_in(call.window)) -
                        (is_staged ? static_cast<double>(call.bytes) / kStagedBytesPerSecond : 0);
    // Before the first work, a call may be setting the device up.
    return rest > 2 * kNotableSeconds && rest > 0.5 * split.seconds && !timeline_.work.empty() &&
           call.call->time.begin > timeline_.work.front().time.begin;
  }

  void keep_if_long(const BlockingCall& call, const CallSplit& split) {
    constexpr size_t kListed = 20;
    const auto place = std::ranges::find_if(
        longest_, [&](const auto& kept) { return kept.second.seconds < split.seconds; });
    if (place == longest_.end() && longest_.size() == kListed) return;
    longest_.emplace(place, call, split);
    if (longest_.size() > kListed) longest_.pop_back();
  }

  const records::Timeline& timeline_;
  const Coverage& others_;
  std::map<int32_t, CallSplit> by_name_;
  std::vector<std::pair<BlockingCall, CallSplit>> longest_;
  std::array<WaitingGroup, 2> waiting_;  // All, and those that wait long.
  std::array<Group, 2> copying_;         // Of pinned memory, and of pageable.
  Group unexplained_;
};

}  // namespace

Findings examine_calls(const records::Timeline& timeline, const Coverage& others, Usage& usage) {
  CallJudge judge(timeline, others);
  each_blocking_call(timeline, std::bind_front(&CallJudge::take, &judge));
  Findings findings = judge.finish(usage);
  if (!timeline.calls.empty()) return findings;
  // A call blocks for at least as long as its pageable copy takes.
  CallSplit calls{"the program"};
  Transfer transfer{.is_pageable = true};
  for (const records::DeviceWork& work : timeline.work) {
    if (!work.is_pageable) continue;
    add_to(calls, {"", 1, seconds_in(work.time.size()), 0, seconds_in(work.time.size())});
    transfer.bytes += static_cast<double>(work.bytes);
  }
  transfer.seconds = calls.seconds;
  if (is_slow(calls, usage)) findings.push_back(slow_copy(calls, transfer, usage));
  return findings;
}

Findings examine_summary(const Usage& usage) {
  Group copies;
  double synchronised_seconds = 0;
  for (const CallSplit& call : usage.calls) {
    if (role_of(call.name) == CallRole::kCopy) copies.add(call, call.name);
    if (role_of(call.name) == CallRole::kSynchronise) synchronised_seconds += call.seconds;
  }
  CallSplit calls = copies.named();
  calls.copy_seconds = std::min(calls.seconds, usage.seconds_of(true));
  calls.waiting_seconds = std::max(0.0, std::min(calls.seconds - calls.copy_seconds,
                                                 usage.seconds_of(false) - synchronised_seconds));
  std::ranges::copy_if(usage.work, std::back_inserter(calls.waited_for),
                       [](const records::WorkTotal& total) { return !is_copy(total.kind); });
  Findings findings;
  if (calls.waiting_seconds >
      std::max({calls.copy_seconds, 0.3 * calls.seconds, kNotableSeconds})) {
    findings.push_back(copy_waits(calls, usage));
  } else if (is_slow(calls, usage)) {
    findings.push_back(slow_copy(calls, {}, usage));
  } else if (calls.rest_seconds() >
             std::max({0.5 * calls.seconds, 0.05 * usage.busy_seconds, 2 * kNotableSeconds})) {
    findings.push_back(unexplained(calls, usage));
  }
  for (Finding& finding : findings) {
    finding.summary +=
        " A summary holds only sums, so the waiting is an upper bound; 'nvprof -o FILE.nvvp' "
        "records each call.";
  }
  return findings;
}

}  // namespace flatout::diagnose
