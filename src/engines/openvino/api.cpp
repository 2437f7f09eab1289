#include "engines/openvino/api.h"

#include <fmt/ranges.h>

#include "core/units.h"
#include "engines/session.h"

namespace flatout::engines::openvino {
namespace {

constexpr LibraryHome kHome{"OpenVINO",      "FLATOUT_OPENVINO", "openvino",
                            "openvino/libs", "libopenvino_c.so", "libopenvino_c.so"};

// "2026.5.1", of "2026.5.1-1234-abcdef".
std::string version_of(const SharedLibrary& opened) {
  ov_version_t version{};
  opened.get<decltype(ov_get_openvino_version)>("ov_get_openvino_version")(&version);
  const std::string number = version.buildNumber == nullptr ? "" : version.buildNumber;
  opened.get<decltype(ov_version_free)>("ov_version_free")(&version);
  return number.substr(0, number.find('-'));
}

}  // namespace

const SharedLibrary& library() {
  static const SharedLibrary loaded = [] {
    const SharedLibrary opened = kHome.open();
    // Earlier releases number the element types otherwise.
    if (const std::string found = version_of(opened); found < "2025.1") {
      throw kHome.unfit(fmt::format("is {}, and this needs 2025.1 or later", found));
    }
    return opened;
  }();
  return loaded;
}

std::string version() { return version_of(library()); }

void check(ov_status_e status) {
  if (status == OK) return;
  if (status == INFER_CANCELLED) throw Cancelled();
  // The last message is the whole process's, and the caller frees it.
  const char* last = FLATOUT_OV(ov_get_last_err_msg)();
  const std::string message = last != nullptr ? last : FLATOUT_OV(ov_get_error_info)(status);
  FLATOUT_OV(ov_free)(last);
  for (const char* words :
       {"Failed to allocate", "bad_alloc", "could not allocate", "can't alloc"}) {
    if (contains(message, words)) throw OutOfMemory("OpenVINO ran out of memory");
  }
  throw Error("OpenVINO says: {}", without_source_places(message));
}

Core make_core() { return create(FLATOUT_OV(ov_core_free), FLATOUT_OV(ov_core_create)); }

std::vector<std::string> available_devices(const Core& core) {
  ov_available_devices_t list{};
  check(FLATOUT_OV(ov_core_get_available_devices)(core.get(), &list));
  std::vector<std::string> names(list.devices, list.devices + list.size);
  FLATOUT_OV(ov_available_devices_free)(&list);
  return names;
}

std::string full_name(const Core& core, const std::string& device) {
  const auto property = [&](const char* key) {
    return get_text(FLATOUT_OV(ov_core_get_property), core.get(), device.c_str(), key);
  };
  const std::string name =
      device == "CPU" || !property("AVAILABLE_DEVICES").empty() ? property("FULL_DEVICE_NAME") : "";
  if (!name.empty()) return split(name, '\n').front();
  throw Unavailable("OpenVINO found no " + device,
                    device.starts_with("GPU")
                        ? "with an Intel GPU, run 'sudo apt install intel-opencl-icd' and join the "
                          "group 'render'"
                        : "with an Intel NPU, install Intel's linux-npu-driver");
}

}  // namespace flatout::engines::openvino
