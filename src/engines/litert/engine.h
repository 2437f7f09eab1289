#pragma once

#include "engines/session.h"

namespace flatout::engines::litert {

Engine engine();

}  // namespace flatout::engines::litert
