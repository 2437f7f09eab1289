#include "records/placement.h"

#include <map>

#include "core/median.h"

namespace flatout::records {

std::string main_precision(const Layers& layers) {
  const bool has_products = std::ranges::any_of(
      layers, [](const auto& layer) { return layer.multiplies() && !layer.precision.empty(); });
  std::map<std::string, size_t> counts;
  size_t all = 0;
  for (const Layer& layer : layers) {
    if (layer.precision.empty() || (has_products ? !layer.multiplies() : layer.precision == "int8"))
      continue;
    ++counts[layer.precision];
    ++all;
  }
  std::string precision;
  for (const char* name : {"int8", "bf16", "fp16", "fp32", "fp64"}) {
    if (counts[name] > 0 && 5 * counts[name] >= all)
      precision += (precision.empty() ? "" : "+") + std::string(name);
  }
  return precision;
}

void count_fallback(const Layers& layers, std::string_view device, Placement& placement) {
  constexpr double kShapeBytes = 1024;
  bool was_on_device = false;
  for (const Layer& layer : layers) {
    const bool is_on_device = layer.device == device;
    const bool is_about_shapes =
        layer.precision.empty() && layer.bytes < kShapeBytes &&
        (layer.bytes > 0 ? layer.op != "NonMaxSuppression" : layer.seconds < 200e-6);
    if (layer.op.starts_with("Memcpy") || (!is_on_device && is_about_shapes)) continue;
    if (is_on_device && !was_on_device) ++placement.accelerator_parts;
    if (!is_on_device) {
      ++placement.fallback_layers;
      placement.fallback_names.push_back(layer.op + " '" + layer.name + "'");
    }
    was_on_device = is_on_device;
  }
}

Layers median_layers(const std::vector<Layers>& calls) {
  Layers medians = calls.back();
  for (size_t i = 0; i < medians.size(); ++i) {
    std::vector<double> times;
    for (const Layers& layers : calls) {
      if (layers.size() == medians.size()) times.push_back(layers[i].seconds);
    }
    medians[i].seconds = median_of(times);
  }
  return medians;
}

}  // namespace flatout::records
