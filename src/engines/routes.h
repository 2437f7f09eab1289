#pragma once

#include "engines/session.h"

namespace flatout::engines {

// Opens one session for each of the target's streams. With the option `calls`, each does its batch
// as those calls, padded by repeating its last item. `batch_axes` has an entry for each input. The
// time that goes into rewriting the model is added to `preparing_seconds`.
Sessions open_sessions(const Setup& setup, const std::vector<std::optional<size_t>>& batch_axes,
                       double& preparing_seconds);

}  // namespace flatout::engines
