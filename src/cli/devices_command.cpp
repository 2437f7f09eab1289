#include <memory>

#include "cli/commands.h"
#include "cli/output.h"
#include "commands/devices.h"

namespace flatout::cli {

Command devices_command() {
  const auto as_json = std::make_shared<bool>();
  return {"devices",
          "List the engines and devices found, and how to get the missing ones",
          "flatout devices",
          {json_flag(*as_json)},
          [as_json](Front& front) {
            print(front, commands::devices(front.stop_token("interrupted")), *as_json);
            return kDone;
          }};
}

}  // namespace flatout::cli
