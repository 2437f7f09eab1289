#include "engines/ort/providers.h"

#include <fmt/ranges.h>

#include <set>

#include "core/environment.h"
#include "core/machine.h"
#include "core/quoting.h"
#include "core/units.h"
#include "engines/ort/nvidia.h"
#include "engines/vulkan.h"

namespace flatout::engines::ort {
namespace {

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

Provider append_plugin(const Target& target, const std::string& path, OrtSessionOptions* options) {
  const OrtApi& ort = api(kPluginApi);
  static std::set<std::string> registered;
  if (!registered.contains(target.device)) {
    check(ort.RegisterExecutionProviderLibrary(shared_environment(), target.device.c_str(),
                                               path.c_str()));
    registered.insert(target.device);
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

std::optional<std::string> built_in_provider(std::string_view device) {
  for (const std::string& name : built_in_providers()) {
    if (lower_case(name) == device) return name;
  }
  return std::nullopt;
}

Options provider_options(const Target& target) {
  Options options =
      target.others({"spin", "pin", "denormals", "optimize", "dla", "cache", "library"});
  std::erase_if(options, [](const auto& entry) { return is_session_key(entry.first); });
  return options;
}

int number_in(const Options& options, const std::string& key) {
  const auto found = options.find(key);
  return found == options.end() || found->second == "0"
             ? 0
             : static_cast<int>(parse_count(found->second, INT32_MAX));
}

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

std::vector<std::string> built_in_devices() {
  std::vector<std::string> devices = built_in_providers();
  // It calls a web service, and runs nothing here.
  std::erase(devices, "Azure");
  std::ranges::transform(devices, devices.begin(), lower_case);
  return devices;
}

}  // namespace flatout::engines::ort
