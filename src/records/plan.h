#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/range.h"
#include "core/tensor.h"

namespace flatout::records {

// The sizes at which a call is slow, and the rule that tells others like them.
struct Cliffs {
  std::vector<int64_t> sizes;  // In rising order.
  // From the first of them up, the multiples of this are slow; or all others, if
  // `spares_multiples`. 0 if no rule fits.
  int64_t divisor = 0;
  bool spares_multiples = false;

  bool covers(int64_t size) const {
    if (std::ranges::binary_search(sizes, size)) return true;
    return divisor > 0 && size >= sizes.front() && (size % divisor == 0) != spares_multiples;
  }
};

// The settings that `tune` found, for one model on one machine.
struct Plan {
  std::string model;         // Its file's name, for people.
  std::string model_digest;  // Of the file and its weights.
  std::string processor;
  int cores = 0;
  std::string device;

  std::string settings;  // A target with its options.
  int64_t batch = 1;
  std::vector<Dims> shapes;  // That it was tuned at.
  std::optional<Size> tile;  // For `run`: the network's input, halo included.

  std::optional<int64_t> memory_bytes;  // For `run`: the limit that it was tuned under.

  std::map<int64_t, double> call_seconds;  // By batch, as measured with these settings.
  Cliffs cliffs;

  // The batches of the calls that do `items` soonest. They add up to more where padding pays.
  std::vector<int64_t> calls_for(int64_t items) const;
};

// "1300" for one call, and "3x1024+900" for four.
std::string describe_calls(const std::vector<int64_t>& calls);

}  // namespace flatout::records
