#include "commands/devices.h"

#include "core/machine.h"
#include "engines/engines.h"
#include "engines/tools/tools.h"
#include "measure/worker.h"

namespace flatout::commands {

records::Devices devices(const std::stop_token& stop) {
  records::Devices all =
      measure::find_devices(engines::all_engines(), {available_memory_bytes(), {}, stop});
  for (const engines::Engine& tool : engines::tools::all_tools())
    all.push_back(tool.devices().front());
  return all;
}

}  // namespace flatout::commands
