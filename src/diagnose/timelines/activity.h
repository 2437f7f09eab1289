#pragma once

#include "diagnose/timelines/coverage.h"
#include "records/usage.h"

namespace flatout::diagnose {

// When one process kept one of its devices busy, and why it didn't in between.
struct Activity {
  struct Gap {
    Range time;
    std::optional<int64_t> next_issued;  // When the work that ends it was asked for, if known.
  };

  const records::Timeline* timeline = nullptr;
  int64_t device = 0;
  records::Gpu gpu;
  std::string label;
  Coverage busy;
  std::vector<Gap> gaps;  // With one that ends at its first work.
  int64_t kernels = 0;
  int64_t kernel_ns = 0;
  int64_t longest_kernel_ns = 0;

  bool owns(const records::DeviceWork& work) const {
    return timeline->streams[work.stream].device == device;
  }
};

std::vector<Activity> activities_of(const records::Timeline& timeline, const std::string& label);

// Sums by kernel, whatever its template arguments and parameters.
class WorkTotals {
 public:
  explicit WorkTotals(const records::Timeline& timeline) : timeline_(&timeline) {}

  void add(const records::DeviceWork& work, int64_t nanoseconds);
  std::vector<records::WorkTotal> sorted() const;

 private:
  const records::Timeline* timeline_;
  std::map<int32_t, records::WorkTotal> by_name_;
};

// The longest first, with those merged whose short names are the same.
std::vector<records::WorkTotal> shortened(std::vector<records::WorkTotal> totals);

}  // namespace flatout::diagnose
