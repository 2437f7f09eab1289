#include "engines/engines.h"

#include <fmt/ranges.h>

#include "engines/native/runner.h"
#include "engines/ort/runner.h"

namespace flatout::engines {
namespace {

struct Entry {
  std::string name;
  std::vector<std::string> options;
  std::unique_ptr<ImageRunner> (*make_runner)(const ImageJob&);
};

const Entry& entry_for(const Target& target) {
  static const std::vector<Entry> entries{
      {"native:cpu", {"threads", "simd"}, native::make_runner},
      {"ort:cpu", {"threads"}, ort::make_runner},
  };
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (entry.name == target.name()) return entry;
    names.push_back(entry.name);
  }
  throw UsageError("'{}' is not a target; there are {}", target.name(), fmt::join(names, ", "));
}

}  // namespace

void check_target(const Target& target) {
  const Entry& entry = entry_for(target);
  for (const auto& [key, value] : target.options) {
    if (std::ranges::count(entry.options, key) == 0) {
      throw UsageError("{} has no option '{}'; it has {}", entry.name, key,
                       fmt::join(entry.options, ", "));
    }
  }
}

Choice choose_target(const graph::Network& network) {
  const std::optional<std::string> obstacle = native::obstacle(network);
  if (!obstacle) {
    return {parse_target("native:cpu"),
            "it has every operator, and streams the image in bounded memory"};
  }
  return {parse_target("ort:cpu"),
          fmt::format("{}, so ONNX Runtime {}", *obstacle, ort::describe_method(network))};
}

std::unique_ptr<ImageRunner> make_image_runner(const ImageJob& job) {
  return entry_for(job.target).make_runner(job);
}

}  // namespace flatout::engines
