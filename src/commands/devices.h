#pragma once

#include <stop_token>

#include "records/device_record.h"

namespace flatout::commands {

// Every usual target, usable or not, and any others that the engines find. Throws Cancelled.
records::Devices devices(const std::stop_token& stop = {});

}  // namespace flatout::commands
