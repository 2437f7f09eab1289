#pragma once

#include "engines/session.h"

namespace flatout::engines::ort {

Engine engine();

}  // namespace flatout::engines::ort
