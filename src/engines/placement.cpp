#include "engines/placement.h"

#include <map>

namespace flatout::engines {

std::string main_precision(const records::Layers& layers) {
  // So that a layer too short for the engine's clock still counts.
  constexpr double kTick = 1e-7;
  std::map<std::pair<bool, std::string>, double> seconds;
  for (const records::Layer& layer : layers) {
    if (layer.precision.empty()) continue;
    seconds[{layer.multiplies(), layer.precision}] += layer.seconds + kTick;
  }
  const auto most = std::ranges::max_element(
      seconds, {}, [](const auto& entry) { return std::pair(entry.first.first, entry.second); });
  return most == seconds.end() ? "" : most->first.second;
}

void count_fallback(const records::Layers& layers, std::string_view device,
                    records::Placement& placement) {
  constexpr double kShapeBytes = 1024;
  bool was_on_device = false;
  for (const records::Layer& layer : layers) {
    const bool is_on_device = layer.device == device;
    const bool is_about_shapes = layer.precision.empty() && layer.bytes < kShapeBytes;
    if (layer.op.starts_with("Memcpy") || (!is_on_device && is_about_shapes)) continue;
    if (is_on_device && !was_on_device) ++placement.accelerator_parts;
    if (!is_on_device) {
      ++placement.fallback_layers;
      placement.fallback_names.push_back(layer.op + " '" + layer.name + "'");
    }
    was_on_device = is_on_device;
  }
}

}  // namespace flatout::engines
