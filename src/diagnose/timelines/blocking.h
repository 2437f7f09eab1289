#pragma once

#include <functional>
#include <span>

#include "records/timeline.h"

namespace flatout::diagnose {

enum class CallRole : uint8_t { kOther, kCopy, kSynchronise, kFree };

CallRole role_of(std::string_view call_name);

// A call that can block, and what the device did for it meanwhile.
struct BlockingCall {
  const records::HostCall* call = nullptr;
  CallRole role = CallRole::kOther;
  const records::DeviceWork* copy = nullptr;  // Its first, if the trace has it.
  int64_t copy_ns = 0;
  int64_t bytes = 0;
  Range window;  // From its start to that of its copy, or to its end.
  int64_t waiting_ns = 0;
  std::vector<const records::DeviceWork*> waited_for;  // The latest first.
};

// Whether streams waited for events that the trace doesn't name.
bool hides_events(const records::Timeline& timeline);

// In the order of their starts.
void each_blocking_call(const records::Timeline& timeline,
                        const std::function<void(const BlockingCall&)>& take);

}  // namespace flatout::diagnose
