#pragma once

#include <string>
#include <vector>

namespace flatout::evidence {

using Cells = std::vector<std::string>;

// One line of CSV, without quotes and the spaces around cells. With ' ', cells are what tabs or
// several spaces set apart, or if nothing does, single spaces.
Cells cells_of(std::string_view line, char separator);

}  // namespace flatout::evidence
