#include "core/power.h"

#include <fstream>
#include <set>

namespace flatout {
namespace {

namespace fs = std::filesystem;

template <class Value>
Value first_in(const fs::path& path) {
  Value value{};
  std::ifstream(path) >> value;
  return value;
}

std::set<fs::path> entries_of(const fs::path& folder) {
  std::error_code is_missing;
  return {fs::directory_iterator(folder, is_missing), fs::directory_iterator()};
}

// Its status reads "pmode:0002", and its configuration "< POWER_MODEL ID=2 NAME=MODE_30W >".
std::string jetson_mode(const fs::path& root) {
  const auto status = first_in<std::string>(root / "var/lib/nvpmodel/status");
  if (!status.starts_with("pmode:") || status.ends_with(':')) return "";
  const std::string id =
      status.substr(std::min(status.find_first_not_of("pmode:0"), status.size() - 1));
  std::ifstream modes(root / "etc/nvpmodel.conf");
  for (std::string last, word; modes >> word; last = word) {
    if (last == "ID=" + id && word.starts_with("NAME=")) return word.substr(5);
  }
  return "nvpmodel " + id;
}

}  // namespace

PowerState read_power_state(const fs::path& root) {
  PowerState state{jetson_mode(root)};
  if (state.mode.empty())
    state.mode = first_in<std::string>(root / "sys/firmware/acpi/platform_profile");
  const auto add = [&](const fs::path& folder, const std::string& name, const std::string& prefix,
                       double per_mhz) {
    const auto now = first_in<double>(folder / (prefix + "cur_freq"));
    if (now <= 0) return;
    state.clocks.push_back({name, now / per_mhz,
                            first_in<double>(folder / (prefix + "max_freq")) / per_mhz,
                            first_in<std::string>(folder / (prefix + "governor"))});
  };
  for (const fs::path& policy : entries_of(root / "sys/devices/system/cpu/cpufreq"))
    add(policy, "cpu " + policy.filename().string(), "scaling_", 1e3);
  for (const fs::path& device : entries_of(root / "sys/class/devfreq"))
    add(device, device.filename(), "", 1e6);
  return state;
}

}  // namespace flatout
