#include "engines/ort/providers.h"

#include <fmt/ranges.h>

#include <array>
#include <fstream>
#include <set>

#include "core/environment.h"
#include "core/machine.h"
#include "core/output_file.h"
#include "core/quoting.h"
#include "core/units.h"
#include "engines/vulkan.h"

namespace flatout::engines::ort {
namespace {

namespace fs = std::filesystem;
using records::DeviceKind;

constexpr LibraryHome kWebGpuHome{"ONNX Runtime's WebGPU provider",
                                  "FLATOUT_ONNXRUNTIME_WEBGPU",
                                  "onnxruntime-ep-webgpu",
                                  "onnxruntime_ep_webgpu",
                                  "libonnxruntime_providers_webgpu.so",
                                  "libonnxruntime_providers_webgpu.so"};
constexpr uint32_t kPluginApi = 22;

std::string short_name(std::string_view provider) {
  return std::string(provider.substr(0, provider.find("ExecutionProvider")));
}

std::vector<std::string> built_in_providers() {
  char** names = nullptr;
  int count = 0;
  check(api().GetAvailableProviders(&names, &count));
  std::vector<std::string> providers(names, names + count);
  check(api().ReleaseAvailableProviders(names, count));
  std::ranges::transform(providers, providers.begin(), short_name);
  return providers;
}

std::optional<std::string> built_in_provider(std::string_view device) {
  for (const std::string& name : built_in_providers()) {
    if (lower_case(name) == device) return name;
  }
  return std::nullopt;
}

// What is passed through to the provider.
Options provider_options(const Target& target) {
  Options options =
      target.others({"spin", "pin", "denormals", "optimize", "dla", "cache", "library"});
  std::erase_if(options, [](const auto& entry) { return is_session_key(entry.first); });
  return options;
}

// 0 if it is not given.
int number_in(const Options& options, const std::string& key) {
  const auto found = options.find(key);
  return found == options.end() || found->second == "0"
             ? 0
             : static_cast<int>(parse_count(found->second, INT32_MAX));
}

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

Provider append_plugin(const Target& target, const std::string& path, OrtSessionOptions* options) {
  const OrtApi& ort = api(kPluginApi);
  static std::map<std::string, std::string> registered;
  if (!registered.contains(target.device)) {
    check(ort.RegisterExecutionProviderLibrary(shared_environment(), target.device.c_str(),
                                               path.c_str()));
    registered[target.device] = path;
  }
  const OrtEpDevice* const* devices = nullptr;
  size_t count = 0;
  check(ort.GetEpDevices(shared_environment(), &devices, &count));
  for (const OrtEpDevice* const& device : std::span(devices, count)) {
    const std::string name = short_name(ort.EpDevice_EpName(device));
    if (lower_case(name) != target.device) continue;
    const Options given = provider_options(target);
    const CStrings strings(given);
    check(ort.SessionOptionsAppendExecutionProvider_V2(options, shared_environment(), &device, 1,
                                                       strings.keys.data(), strings.values.data(),
                                                       given.size()));
    const OrtHardwareDevice* hardware = ort.EpDevice_Device(device);
    if (ort.HardwareDevice_Type(hardware) == OrtHardwareDeviceType_CPU) {
      return {name, processor_name()};
    }
    return {name, fmt::format("{} ({})", name, ort.HardwareDevice_Vendor(hardware)),
            DeviceKind::kAccelerator};
  }
  throw Error("{} offers no device for a provider named '{}'", path, target.device);
}

Provider append_built_in(const Target& target, const std::string& name,
                         OrtSessionOptions* options) {
  Options given = provider_options(target);
  // The older providers have only a function of their own, which takes one number.
  const std::string symbol = "OrtSessionOptionsAppendExecutionProvider_" + name;
  const auto append = library().find<OrtStatus*(OrtSessionOptions*, int)>(symbol.c_str());
  if (append != nullptr && given.size() == given.count("device_id") && name != "OpenVINO") {
    const int uses_arena = 1;
    check(append(options, name == "Dnnl" ? uses_arena : number_in(given, "device_id")));
  } else {
    static const Options spellings{{"Xnnpack", "XNNPACK"}, {"WebGpu", "WebGPU"}};
    const CStrings strings(given);
    check(api(12).SessionOptionsAppendExecutionProvider(
        options, (spellings.contains(name) ? spellings.at(name) : name).c_str(),
        strings.keys.data(), strings.values.data(), given.size()));
  }
  const bool is_cpu = name == "Xnnpack" || name == "Dnnl" || name == "ACL" ||
                      (name == "OpenVINO" && given["device_type"].starts_with("CPU"));
  if (is_cpu)
    return {name, processor_name(), DeviceKind::kCpu, name == "OpenVINO" ? "unknown" : ""};
  return {name, name + " provider's device", DeviceKind::kAccelerator, "unknown"};
}

Provider append_webgpu(const Target& target, OrtSessionOptions* options) {
  const auto built_in = built_in_provider("webgpu");
  const std::string path = target.option("library").value_or(kWebGpuHome.locate());
  if (!built_in && !target.option("library")) kWebGpuHome.open();
  const Adapter adapter = webgpu_adapter(number_in(target.options, "adapterIndex"));
  // Without this it also hides GPUs that aren't on a PCI bus. The adapter's kind tells the truth.
  set_environment("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1");
  static const bool is_built_in = built_in.has_value();
  const Provider provider = is_built_in ? append_built_in(target, *built_in, options)
                                        : append_plugin(target, path, options);
  return {provider.name, adapter.name, adapter.kind};
}

}  // namespace

void check_target(const Target& target) {
  target.flag("spin");
  target.flag("pin");
  target.flag("optimize");
  target.choice("denormals", {"flush", "keep"});
  Target plain = target;
  std::erase_if(plain.options, [](const auto& entry) { return is_session_key(entry.first); });
  if (target.device == "cpu") plain.allow_only({"spin", "pin", "denormals", "optimize"});
  if (target.device != "tensorrt" && (target.option("dla") || target.option("cache"))) {
    throw UsageError("only ort:tensorrt has the options dla and cache");
  }
  target.choice("dla", {"0", "1"});
}

Provider append_provider(const Setup& setup, OrtSessionOptions* options) {
  const Target& target = setup.target;
  if (target.device == "cpu") return {"CPU", processor_name()};
  if (target.device == "webgpu") return append_webgpu(target, options);
  if (const auto path = target.option("library")) return append_plugin(target, *path, options);
  if (target.device == "cuda" || target.device == "tensorrt") return append_nvidia(setup, options);
  if (const auto name = built_in_provider(target.device)) {
    return append_built_in(target, *name, options);
  }
  throw UsageError("'{}' is not a target: this ONNX Runtime has the providers {}; {}",
                   target.name(), fmt::join(built_in_devices(), ", "),
                   target.device == "gpu" ? "for a GPU, name cuda, tensorrt or webgpu"
                                          : "library=PATH loads a plugin");
}

std::string python_providers(const Setup& setup, std::vector<std::string>& lines) {
  const std::string& device = setup.target.device;
  const std::string given =
      python_dict(device == "tensorrt" ? tensorrt_options(setup) : provider_options(setup.target));
  if (device == "cpu") return R"(, ["CPUExecutionProvider"])";
  if (device == "cuda" || device == "tensorrt") {
    if (setup.precision() != "tf32")
      lines.insert(lines.begin(), R"(import os; os.environ["NVIDIA_TF32_OVERRIDE"] = "0")");
    return device == "cuda"
               ? fmt::format(R"(, [("CUDAExecutionProvider", {})])", given)
               : fmt::format(R"(, [("TensorrtExecutionProvider", {}), "CUDAExecutionProvider"])",
                             given);
  }
  const std::string name = python_string(device + "executionprovider");
  if (device != "webgpu" && !setup.target.option("library")) {
    return fmt::format(
        ", [(p, {}) for p in onnxruntime.get_available_providers() if p.lower() == {}]", given,
        name);
  }
  lines.push_back(
      fmt::format("onnxruntime.register_execution_provider_library({}, {})", python_string(device),
                  python_string(setup.target.option("library").value_or(kWebGpuHome.locate()))));
  lines.push_back(fmt::format(
      "devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name.lower() == {}]", name));
  lines.push_back(fmt::format("options.add_provider_for_devices(devices[:1], {})", given));
  return "";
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

std::vector<std::string> built_in_devices() {
  std::vector<std::string> devices = built_in_providers();
  // It calls a web service, and runs nothing here.
  std::erase(devices, "Azure");
  std::ranges::transform(devices, devices.begin(), lower_case);
  return devices;
}

}  // namespace flatout::engines::ort
