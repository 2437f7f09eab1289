#pragma once

#include "engines/session.h"

namespace flatout::engines::native {

// The streaming engine over tensors in memory, one item after another.
Sessions open_sessions(const Setup& setup);

}  // namespace flatout::engines::native
