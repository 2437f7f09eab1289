#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/range.h"

// What one process asked of its GPUs, and what they did. Times are nanoseconds.
namespace flatout::records {

// A call and the device work that it queued share a correlation, which rises from call to call.
inline constexpr int64_t kNoCorrelation = -1;
inline constexpr int32_t kNoStream = -1;

enum class WorkKind : uint8_t { kKernel, kFill, kUpload, kDownload, kDeviceCopy };

constexpr bool is_copy(WorkKind kind) { return kind >= WorkKind::kUpload; }

struct DeviceWork {
  Range time;
  int64_t correlation = kNoCorrelation;
  int64_t bytes = 0;
  int32_t name = 0;  // These two are indices into the timeline's lists.
  int32_t stream = 0;
  WorkKind kind = WorkKind::kKernel;
  bool is_pageable = false;
};

struct HostCall {
  Range time;
  int64_t correlation = kNoCorrelation;
  int32_t name = 0;
};

struct Stream {
  // Work in the legacy default stream and in the blocking ones of its context waits for the other.
  enum class Kind : uint8_t { kUnknown, kBlocking, kNonBlocking, kDefault };

  int64_t device = 0;
  int64_t context = 0;
  Kind kind = Kind::kUnknown;
};

// A wait for what `stream` had been given before the call `until`. The record of an event is kept
// as a wait for no stream, since in the default stream it holds the others.
struct Wait {
  int64_t correlation = kNoCorrelation;  // Of the call that asked for it.
  int32_t waiting_stream = kNoStream;    // None if it is the host that waits.
  int32_t stream = kNoStream;            // None if the trace doesn't tell.
  int64_t until = kNoCorrelation;
};

struct Gpu {
  std::string name;
  std::string identity;  // The same for two processes only if they used the same device.
};

struct Timeline {
  std::string file;
  int64_t process = 0;
  std::string program;
  std::string clock;  // Timelines on different clocks can't be laid side by side.

  std::vector<std::string> names;
  std::vector<Stream> streams;
  std::map<int64_t, Gpu> gpus;
  std::vector<DeviceWork> work;  // By start.
  std::vector<HostCall> calls;   // By correlation.
  std::vector<Wait> waits;       // By correlation.
};

}  // namespace flatout::records
