#include "engines/vulkan.h"

#include <vulkan/vulkan_core.h>

#include <algorithm>

#include "engines/library.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): a name.
#define FLATOUT_VULKAN(name) library.get<decltype(name)>(#name)

namespace flatout::engines {
namespace {

std::vector<VkPhysicalDeviceProperties> list_adapters() {
  const SharedLibrary library("libvulkan.so.1");
  const VkInstanceCreateInfo request{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  VkInstance instance = nullptr;
  if (FLATOUT_VULKAN(vkCreateInstance)(&request, nullptr, &instance) != VK_SUCCESS) return {};
  uint32_t count = 0;
  FLATOUT_VULKAN(vkEnumeratePhysicalDevices)(instance, &count, nullptr);
  std::vector<VkPhysicalDevice> devices(count);
  FLATOUT_VULKAN(vkEnumeratePhysicalDevices)(instance, &count, devices.data());
  std::vector<VkPhysicalDeviceProperties> adapters(count);
  for (uint32_t i = 0; i < count; ++i) {
    FLATOUT_VULKAN(vkGetPhysicalDeviceProperties)(devices[i], &adapters[i]);
  }
  FLATOUT_VULKAN(vkDestroyInstance)(instance, nullptr);
  std::ranges::stable_sort(adapters, {}, [](const VkPhysicalDeviceProperties& adapter) {
    return std::pair(adapter.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
                     adapter.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  });
  return adapters;
}

}  // namespace

Adapter webgpu_adapter(size_t index) {
  try {
    static const std::vector<VkPhysicalDeviceProperties> adapters = list_adapters();
    if (adapters.empty()) throw Error("Vulkan found no adapter");
    if (index >= adapters.size()) throw Error("Vulkan has no adapter {}", index);
    const bool is_software = adapters[index].deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    return {adapters[index].deviceName,
            is_software ? records::DeviceKind::kSoftware : records::DeviceKind::kAccelerator};
  } catch (const Error& error) {
    throw Unavailable(error.what(),
                      "run 'sudo apt install libvulkan1 mesa-vulkan-drivers', or install the GPU "
                      "maker's Vulkan driver");
  }
}

}  // namespace flatout::engines
