#include "engines/litert/printed_lines.h"

#include <unistd.h>

#include <algorithm>

#include "core/file.h"
#include "core/units.h"
#include "engines/library.h"

namespace flatout::engines::litert {

PrintedLines::PrintedLines() : start_(std::max<int64_t>(0, lseek(STDERR_FILENO, 0, SEEK_CUR))) {}

std::vector<std::string> PrintedLines::lines() const {
  const File log(dup(STDERR_FILENO));
  return split(log.read_at(start_, std::clamp<int64_t>(log.size() - start_, 0, kMegabyte)), '\n');
}

Error PrintedLines::error(std::string_view action) const {
  constexpr std::string_view kMark = "ERROR: ";
  for (const std::string& line : lines()) {
    if (line.starts_with(kMark) && !line.ends_with("]")) {
      return Error("LiteRT could not {}: {}", action,
                   without_source_places(line.substr(kMark.size())));
    }
  }
  return Error("LiteRT could not {}", action);
}

}  // namespace flatout::engines::litert
