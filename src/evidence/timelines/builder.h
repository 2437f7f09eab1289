#pragma once

#include <optional>
#include <unordered_map>

#include "records/timeline.h"

namespace flatout::evidence {

// Gathers one file's calls and device work, in any order, into a timeline for each process.
class TimelineBuilder {
 public:
  struct StreamId {
    std::optional<int64_t> process;  // None in formats where only calls name theirs.
    int64_t context = 0;
    int64_t stream = 0;
    auto operator<=>(const StreamId&) const = default;
  };

  int32_t name(std::string_view text);
  int32_t stream(const StreamId& id);
  records::Stream& stream_at(int32_t index) { return streams_[index]; }

  void add_call(int64_t process, const records::HostCall& call) { calls_[process].push_back(call); }
  void add_work(const records::DeviceWork& work) { work_.push_back(work); }
  // Those that name no stream at all are of no use, and are dropped.
  void add_wait(const records::Wait& wait) { waits_.push_back(wait); }

  // Each has what `common` has. `origin_ns` is added to every time. Events whose times can't be
  // true, as profilers write them when their buffers overflow, are dropped.
  std::vector<records::Timeline> finish(const records::Timeline& common, int64_t origin_ns) &&;

 private:
  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  std::vector<int64_t> stream_owners() const;

  std::unordered_map<std::string, int32_t, TextHash, std::equal_to<>> name_indices_;
  std::vector<std::string> names_;
  std::map<StreamId, int32_t> stream_indices_;
  std::vector<records::Stream> streams_;
  std::map<int64_t, std::vector<records::HostCall>> calls_;
  std::vector<records::DeviceWork> work_;
  std::vector<records::Wait> waits_;
};

// From nanoseconds. What no clock could show gives a range that `finish` drops.
Range time_range(double start_ns, double duration_ns);

// A copy's or fill's kind from its name, in any profiler's spelling; a kernel for other names.
records::WorkKind kind_by_name(std::string_view name);

}  // namespace flatout::evidence
