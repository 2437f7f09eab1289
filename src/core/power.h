#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace flatout {

struct Clock {
  std::string name;
  double mhz = 0;
  double most_mhz = 0;
  std::string governor;
};

// How the machine is set to trade speed for power, as far as the system tells.
struct PowerState {
  std::string mode;  // A Jetson's nvpmodel mode, or a laptop's platform profile.
  std::vector<Clock> clocks;
};

// Reads /sys, /etc and /var under `root`.
PowerState read_power_state(const std::filesystem::path& root = "/");

}  // namespace flatout
