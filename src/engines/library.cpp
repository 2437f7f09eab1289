#include "engines/library.h"

#include <fmt/ranges.h>

#include <sstream>

#include "core/environment.h"
#include "core/units.h"

namespace flatout::engines {

namespace fs = std::filesystem;

std::string LibraryHome::locate() const {
  if (auto chosen = environment(variable)) return *chosen;
  std::error_code missing;
  // In a wheel of its own, flatout lies among the others.
  for (const char* wheels : {"wheels", "../.."}) {
    const fs::path home = canonical(own_library_folder() / wheels / folder, missing);
    for (const fs::directory_entry& entry : fs::directory_iterator(home, missing)) {
      if (entry.path().filename().string().starts_with(name)) return entry.path();
    }
  }
  return system_name;
}

SharedLibrary LibraryHome::open() const {
  try {
    return SharedLibrary(locate());
  } catch (const Error& error) {
    throw unfit(fmt::format("did not load: {}", error.what()));
  }
}

Unavailable LibraryHome::unfit(std::string_view why) const {
  return {
      fmt::format("{} {}", title, why),
      fmt::format("run 'pip install {}', and set {} to its {}/{}*", wheel, variable, folder, name)};
}

std::string without_source_places(std::string_view message) {
  constexpr size_t kLongest = 400;
  std::istringstream words{std::string(message)};
  std::vector<std::string> kept;
  for (std::string word; words >> word;) {
    const bool is_place =
        std::ranges::any_of(std::array{".cc:", ".cpp:", ".h:", ".hpp:"},
                            [&](const char* mark) { return contains(word, mark); });
    if (!is_place) {
      kept.push_back(word);
    } else if (kept.size() > 1 && kept.back() == "from") {
      kept.resize(kept.size() - 2);  // "Exception from"
    } else if (!kept.empty() && kept.back() == "at") {
      kept.pop_back();
    }
  }
  std::string line = fmt::format("{}", fmt::join(kept, " "));
  if (line.size() <= kLongest) return line;
  return line.substr(0, kLongest / 2) + " ... " + line.substr(line.size() - kLongest / 2);
}

records::Device probe(std::string target, records::DeviceKind kind,
                      const std::function<void(records::Device&)>& find) {
  records::Device device{std::move(target), kind};
  try {
    find(device);
  } catch (const Unavailable& error) {
    device.missing = error.reason();
    device.remedy = error.remedy();
  } catch (const Error& error) {
    device.missing = error.what();
  }
  return device;
}

}  // namespace flatout::engines
