#include "engines/tools/tools.h"

#include <unistd.h>

#include "core/environment.h"
#include "core/quoting.h"
#include "core/units.h"
#include "engines/library.h"

namespace flatout::engines::tools {
namespace {

namespace fs = std::filesystem;
using graph::Format;

std::string origin_of(std::string_view tool) {
  if (tool == "trtexec") return "install TensorRT";
  return tool == "benchmark_app" ? "run: pip install openvino"
                                 : "download TensorFlow Lite's benchmark_model";
}

// JetPack and NXP's images keep them off the PATH.
std::vector<std::string> folders_to_search() {
  std::vector<std::string> folders = split(environment("PATH").value_or(""), ':');
  folders.emplace_back("/usr/src/tensorrt/bin");
  std::error_code is_missing;
  for (const auto& entry : fs::directory_iterator("/usr/bin", is_missing)) {
    if (entry.path().filename().string().starts_with("tensorflow-lite"))
      folders.push_back(entry.path() / "examples");
  }
  std::erase(folders, "");
  return folders;
}

records::Devices devices_of(const std::string& tool, const std::string& device) {
  const auto kind = device == "cpu" ? records::DeviceKind::kCpu : records::DeviceKind::kAccelerator;
  return {
      probe(tool + ":" + device, kind, [&](records::Device& found) { found.name = locate(tool); })};
}

void require(bool is_known, const Target& target, std::string_view devices) {
  if (!is_known)
    throw UsageError("'{}' is not a target; {} has {}", target.name(), target.engine, devices);
  if (target.option("calls")) throw UsageError("{} cannot pad or split its calls", target.engine);
}

void check_trtexec(const Target& target) {
  require(target.device == "gpu" || target.device == "dla0" || target.device == "dla1", target,
          "gpu, dla0 and dla1");
  target.allow_only({"file", "graph"});
  target.flag("graph");
}

void check_benchmark_app(const Target& target) {
  require(!target.device.empty() && std::isalpha(static_cast<unsigned char>(target.device[0])) != 0,
          target, "OpenVINO's devices, such as cpu and gpu");
  target.allow_only({"file"});
}

void check_benchmark_model(const Target& target) {
  constexpr std::array kDevices{"cpu", "gpu", "nnapi", "external"};
  require(std::ranges::count(kDevices, target.device) > 0, target, "cpu, gpu, nnapi and external");
  target.allow_only({"file", "delegate"});
  if ((target.device == "external") != target.option("delegate").has_value())
    throw UsageError(
        "delegate=LIBRARY goes with benchmark_model:external, and each needs the other");
}

void load(const Target& target) { locate(target.engine); }

Sessions open(const Setup& setup) {
  throw Unsupported("{} only times a model, and gives neither outputs nor layers",
                    setup.target.engine);
}

std::vector<std::string> recipe(const Setup& setup) {
  Job job = job_for(setup);
  job.seconds = 5;
  std::string line = setup.target.engine;
  for (const std::string& argument : arguments_for(job)) line += " " + shell_word(argument);
  return {line};
}

}  // namespace

std::span<const Engine> all_tools() {
  static const std::array tools{Engine{"trtexec",
                                       {Format::kOnnx, Format::kTensorRtEngine},
                                       [] { return devices_of("trtexec", "gpu"); },
                                       check_trtexec,
                                       load,
                                       open,
                                       recipe},
                                Engine{"benchmark_app",
                                       {Format::kOnnx, Format::kOpenVinoIr, Format::kTflite},
                                       [] { return devices_of("benchmark_app", "cpu"); },
                                       check_benchmark_app,
                                       load,
                                       open,
                                       recipe},
                                Engine{"benchmark_model",
                                       {Format::kTflite},
                                       [] { return devices_of("benchmark_model", "cpu"); },
                                       check_benchmark_model,
                                       load,
                                       open,
                                       recipe}};
  return tools;
}

bool is_tool(const Target& target) {
  return std::ranges::count(all_tools(), target.engine, &Engine::name) > 0;
}

std::string locate(std::string_view tool) {
  const std::string variable = "FLATOUT_" + upper_case(tool);
  const auto can_run = [](const fs::path& path) {
    std::error_code is_missing;
    return fs::is_regular_file(path, is_missing) && access(path.c_str(), X_OK) == 0;
  };
  if (const auto named = environment(variable.c_str())) {
    if (can_run(*named)) return fs::absolute(*named);
    throw Unavailable(fmt::format("{} names {}, which is not a program", variable, *named),
                      "set it right");
  }
  for (const std::string& folder : folders_to_search()) {
    if (can_run(fs::path(folder) / tool)) return fs::path(folder) / tool;
  }
  throw Unavailable(fmt::format("{} is not on the PATH", tool),
                    fmt::format("{}, or set {} to its path", origin_of(tool), variable));
}

}  // namespace flatout::engines::tools
