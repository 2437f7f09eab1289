#pragma once

#include "records/evidence.h"

// Why devices do less together than the sum of what they do alone.
namespace flatout::diagnose {

std::optional<records::Finding> devices_contend(const records::Sharing& sharing);

// Rates are items a second, of all together.
struct CoreShortage {
  double wanted_cores = 0;  // The sum of what each keeps busy alone.
  int cores = 0;
  double best_alone = 0;
  double together = 0;
  std::optional<double> split;  // With the cores divided among them.
};
std::optional<records::Finding> cores_contend(const CoreShortage& shortage);

// From one device's rates beside two neighbours that differ only in their use of memory.
std::optional<records::Finding> memory_contends(const std::string& device, double beside_arithmetic,
                                                double beside_traffic);

// For when nothing shows where the layers of the contending devices ran.
records::Finding contention_unexplained(const records::Sharing& sharing);

// Runs that were timed at the same time, beside the same ones alone. Removes the former from
// `runs`.
std::vector<records::Sharing> find_sharings(std::vector<const records::Run*>& runs,
                                            std::vector<std::string>& notes);

}  // namespace flatout::diagnose
