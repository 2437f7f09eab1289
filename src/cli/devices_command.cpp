#include <memory>

#include "cli/commands.h"
#include "cli/interrupts.h"
#include "cli/output.h"
#include "commands/devices.h"

namespace flatout::cli {

Command devices_command() {
  const auto as_json = std::make_shared<bool>();
  return {"devices",
          "List the engines and devices found, and how to get the missing ones",
          "flatout devices",
          {json_flag(*as_json)},
          [as_json] {
            print(commands::devices(stop_on_interrupt(line_of("interrupted"))), *as_json);
            return kDone;
          }};
}

}  // namespace flatout::cli
