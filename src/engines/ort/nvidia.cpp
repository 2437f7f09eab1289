#include "engines/ort/nvidia.h"

#include <fmt/ranges.h>

#include <array>
#include <fstream>
#include <set>

#include "core/environment.h"
#include "core/output_file.h"
#include "core/units.h"

namespace flatout::engines::ort {
namespace {

namespace fs = std::filesystem;
using records::DeviceKind;

Unavailable no_nvidia(std::string reason, std::string_view device) {
  return {std::move(reason),
          fmt::format("with an NVIDIA GPU, run 'pip install onnxruntime-gpu[cuda,cudnn]{}' in an "
                      "environment of its own, set FLATOUT_ONNXRUNTIME to its "
                      "onnxruntime/capi/libonnxruntime.so*, and add its libraries' folders to "
                      "LD_LIBRARY_PATH",
                      device == "tensorrt" ? " \"tensorrt<11\"" : "")};
}

std::string nvidia_name(const Options& options) {
  const SharedLibrary driver("libcuda.so.1");
  const int index = number_in(options, "device_id");
  std::array<char, 256> name{};
  int device = 0;
  if (driver.get<int(unsigned)>("cuInit")(0) != 0 ||
      driver.get<int(int*, int)>("cuDeviceGet")(&device, index) != 0) {
    throw Error("the NVIDIA driver found no GPU {}", index);
  }
  driver.get<int(char*, int, int)>("cuDeviceGetName")(name.data(), name.size(), device);
  return name.data();
}

void append_cuda(const Options& given, OrtSessionOptions* options) {
  // The older function does not say which of its libraries is missing.
  if (given.empty() && !has_api(11)) {
    return check(library().get<OrtStatus*(OrtSessionOptions*, int)>(
        "OrtSessionOptionsAppendExecutionProvider_CUDA")(options, 0));
  }
  const OrtApi& ort = api(11);
  const CStrings strings(given);
  const auto cuda = create(ort.ReleaseCUDAProviderOptions, ort.CreateCUDAProviderOptions);
  check(ort.UpdateCUDAProviderOptions(cuda.get(), strings.keys.data(), strings.values.data(),
                                      given.size()));
  check(ort.SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
}

// The provider would take any engine that was built from a graph of the same name and form.
std::string cache_folder(const Setup& setup, const Options& options) {
  const fs::path model = fs::canonical(setup.model.path);
  const std::string key = fmt::format("{} {} {} {} {} {}", model.string(), file_size(model),
                                      last_write_time(model).time_since_epoch().count(),
                                      setup.shapes, options, version());
  const fs::path folder = fs::path(*setup.target.option("cache")) /
                          fmt::format("{:016x}", std::hash<std::string>()(key));
  create_directories(folder);
  return folder;
}

// Returns the lowest precision that TensorRT may choose for a layer.
std::string append_tensorrt(const Setup& setup, const Options& given, OrtSessionOptions* options) {
  const OrtApi& ort = api();
  const CStrings strings(given);
  const auto trt = create(ort.ReleaseTensorRTProviderOptions, ort.CreateTensorRTProviderOptions);
  check(ort.UpdateTensorRTProviderOptions(trt.get(), strings.keys.data(), strings.values.data(),
                                          given.size()));
  check(ort.SessionOptionsAppendExecutionProvider_TensorRT_V2(options, trt.get()));
  Options for_the_rest;
  if (given.contains("device_id")) for_the_rest.insert(*given.find("device_id"));
  append_cuda(for_the_rest, options);
  for (const char* precision : {"int8", "fp16", "bf16"}) {
    const auto found = given.find(fmt::format("trt_{}_enable", precision));
    if (found != given.end() && found->second != "0" && lower_case(found->second) != "false") {
      return precision;
    }
  }
  return setup.precision();
}

}  // namespace

Options tensorrt_options(const Setup& setup) {
  Options options = provider_options(setup.target);
  const std::string precision = setup.precision();
  if (precision == "fp16" || precision == "int8") options.emplace("trt_fp16_enable", "1");
  if (precision == "bf16") options.emplace("trt_bf16_enable", "1");
  if (precision == "int8") options.emplace("trt_int8_enable", "1");
  if (const auto core = setup.target.option("dla")) {
    if (!options.contains("trt_fp16_enable") && !options.contains("trt_int8_enable")) {
      throw Error("a DLA computes only in fp16 or int8; add precision=fp16 to the target");
    }
    options.insert({{"trt_dla_enable", "1"}, {"trt_dla_core", *core}});
  }
  if (setup.target.option("cache")) {
    const std::string folder = cache_folder(setup, options);
    options.insert({{"trt_engine_cache_enable", "1"}, {"trt_engine_cache_path", folder}});
  }
  return options;
}

Provider append_nvidia(const Setup& setup, OrtSessionOptions* options) {
  const std::string& device = setup.target.device;
  const bool is_tensorrt = device == "tensorrt";
  const Options given = is_tensorrt ? tensorrt_options(setup) : provider_options(setup.target);
  Provider provider{built_in_provider(device).value_or(""), "", DeviceKind::kAccelerator};
  try {
    if (provider.name.empty()) throw Error("this ONNX Runtime was built without it");
    // NVIDIA's libraries otherwise round fp32 operands to ten bits.
    if (setup.precision() != "tf32") set_environment("NVIDIA_TF32_OVERRIDE", "0");
    provider.device_name = nvidia_name(given);
    if (is_tensorrt) {
      provider.precision = append_tensorrt(setup, given, options);
      if (setup.target.option("cache")) provider.cache = given.at("trt_engine_cache_path");
    } else {
      append_cuda(given, options);
      if (setup.precision() == "tf32") provider.precision = "tf32";
    }
  } catch (const Error& error) {
    if (contains(error.what(), "provider option")) throw;
    throw no_nvidia(error.what(), device);
  }
  if (const auto core = setup.target.option("dla")) {
    provider.device_name = fmt::format("DLA {} of {}", *core, provider.device_name);
  }
  return provider;
}

void read_tensorrt_warnings(const Target& target, const Provider& provider,
                            records::Placement& placement) {
  std::set<std::string> warnings;
  for (const std::string& warning : take_warnings()) {
    // Less the time in brackets before it, so that each stream's build says the same.
    warnings.insert(warning.starts_with('[') ? warning.substr(warning.find(']') + 1) : warning);
  }
  if (!provider.cache.empty()) {
    // An engine from the cache is not built again, and so warns of nothing.
    const fs::path kept = provider.cache / "warnings.txt";
    std::ifstream file(kept);
    for (std::string line; std::getline(file, line);) warnings.insert(line);
    OutputFile(kept).commit(fmt::format("{}", fmt::join(warnings, "\n")));
  }
  std::array<std::vector<std::string>, 2> moved;  // It has two ways to say so, and may use both.
  for (const std::string& warning : warnings) {
    if (contains(warning, "doesn't support fast native")) placement.precision = "unknown";
    if (!target.option("dla")) continue;
    if (contains(warning, "Try to use DLA core") ||
        contains(warning, "no layer in the network can run on DLA")) {
      throw Error("the DLA did not run it: {}", warning);
    }
    if (contains(warning, "falling back to GPU")) moved[0].push_back(warning);
    if (contains(warning, "device type to GPU")) moved[1].push_back(warning);
  }
  for (const std::string& warning : moved.at(moved[0].size() < moved[1].size() ? 1 : 0)) {
    ++placement.fallback_layers;
    placement.fallback_names.push_back(warning);
  }
}

}  // namespace flatout::engines::ort
