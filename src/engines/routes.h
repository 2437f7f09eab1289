#pragma once

#include "engines/session.h"

namespace flatout::engines {

// The batches of the option calls=1300 or calls=3x1024+900, if the target has it. Throws
// UsageError.
std::optional<std::vector<int64_t>> calls_of(const Target& target);

// Opens one session for each of the target's streams. With the option `calls`, each does its batch
// as those calls, padded by repeating its last item. `batch_axes` has an entry for each input. The
// time that goes into rewriting the model is added to `preparing_seconds`.
Sessions open_sessions(const Setup& setup, const std::vector<std::optional<size_t>>& batch_axes,
                       double& preparing_seconds);

}  // namespace flatout::engines
