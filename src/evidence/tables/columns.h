#pragma once

#include <cstdint>
#include <optional>

#include "evidence/text/cells.h"

// What the headings of a typed table mean.
namespace flatout::evidence {

enum class Role : uint8_t {
  kOther,
  kIgnored,  // Such as a run's number, or a spread.
  kModel,
  kSize,
  kPhase,  // Its cells say "alone" or "together".
  kDevice,
  kPrecision,
  kBatch,
  kThreads,
  kStreams,
  // The measured ones.
  kLatency,
  kRate,
  kAlone,
  kTogether,
};

struct Column {
  enum class Counts : uint8_t { kUnknown, kCalls, kItems };

  std::string heading;
  Role role = Role::kOther;
  std::optional<double> unit_seconds;  // If it holds times, and says in what.
  bool is_rate = false;
  Counts counts = Counts::kUnknown;
  int preference = 0;  // Among columns of one role: a median before a mean, and both before a tail.
  std::string device;  // As in "GPU latency (ms)".

  bool is_measured() const { return role >= Role::kLatency; }
};

// A longer text is no heading.
inline constexpr size_t kLongestHeading = 80;

Column column_named(const std::string& heading);

// The columns, if `cells` can be a header: something measured, and something that it depends on.
std::optional<std::vector<Column>> header_in(const Cells& cells);

}  // namespace flatout::evidence
