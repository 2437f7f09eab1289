#include "engines/engines.h"

#include <fmt/ranges.h>

#include "engines/litert/engine.h"
#include "engines/native/engine.h"
#include "engines/native/runner.h"
#include "engines/openvino/engine.h"
#include "engines/ort/engine.h"
#include "engines/tiles/runner.h"
#include "engines/tools/tools.h"

namespace flatout::engines {

std::span<const Engine> all_engines() {
  static const std::array engines{ort::engine(), litert::engine(), openvino::engine(),
                                  native::engine()};
  return engines;
}

const Engine& engine_of(const Target& target) {
  std::vector<std::string_view> names;
  for (const auto family : {all_engines(), tools::all_tools()}) {
    for (const Engine& engine : family) {
      names.push_back(engine.name);
      if (engine.name != target.engine) continue;
      engine.check(target);
      return engine;
    }
  }
  throw UsageError("'{}' is not a target; the engines are {} (see 'flatout devices')",
                   target.name(), fmt::join(names, ", "));
}

bool reads(const Engine& engine, graph::Format format) {
  return std::ranges::count(engine.formats, format) > 0;
}

void prepare(Setup& setup) {
  if (setup.target.engine == "native") return;
  // OpenVINO refuses weights behind a link, which is how Hugging Face's cache keeps them.
  const auto is_link = [&](const std::string& file) {
    return is_symlink(std::filesystem::path(setup.model.path).parent_path() / file);
  };
  const bool has_links =
      setup.target.engine == "openvino" && std::ranges::any_of(setup.model.weight_files, is_link);
  // With free sizes TensorRT builds only in its first call, and keeps off the DLA.
  setup.bytes =
      graph::adapt(setup.model, setup.shapes,
                   {setup.precision() == "fp32", setup.target.device == "tensorrt", has_links});
}

Choice choose_target(const graph::Network& network) {
  if (const auto& file = network.file()) {
    return {parse_target(file->format == graph::Format::kTflite ? "litert:cpu" : "openvino:cpu"),
            network.obstacle()};
  }
  const std::optional<std::string> obstacle = native::obstacle(network);
  if (!obstacle) {
    return {
        parse_target("native:cpu"),
        network.global_operators().empty()
            ? "it has every operator, and streams the image in bounded memory"
            : "it has every operator, and streams the image in bounded memory, in several passes"};
  }
  return {parse_target("ort:cpu"),
          fmt::format("{}, so ONNX Runtime {}", *obstacle, tiles::describe_method(network))};
}

std::unique_ptr<ImageRunner> make_image_runner(const ImageJob& job) {
  const Engine& engine = engine_of(job.target);
  const graph::Format format =
      job.network.file() ? job.network.file()->format : graph::Format::kOnnx;
  if (!reads(engine, format))
    throw UsageError("{} does not read {} models", job.target.name(), name_of(format));
  return engine.name == "native" ? native::make_runner(job) : tiles::make_runner(job, engine);
}

}  // namespace flatout::engines
