#include "commands/devices.h"

#include "core/machine.h"
#include "engines/engines.h"
#include "measure/worker.h"

namespace flatout::commands {

records::Devices devices(const std::stop_token& stop) {
  return measure::find_devices(engines::all_engines(), {available_memory_bytes(), {}, stop});
}

}  // namespace flatout::commands
