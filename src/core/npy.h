#pragma once

#include "core/file.h"
#include "core/tensor.h"

namespace flatout {

bool is_npy(const File& file);

// An array that numpy.save wrote, in either byte order and either order of axes. Throws Error,
// without the file's name.
Tensor read_npy(const File& file);

}  // namespace flatout
