#pragma once

#include "engines/session.h"

namespace flatout::engines::openvino {

Engine engine();

}  // namespace flatout::engines::openvino
