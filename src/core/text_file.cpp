#include "core/text_file.h"

#include "core/file.h"
#include "core/units.h"

namespace flatout {

std::string read_text_file(const std::filesystem::path& path, int64_t most_bytes) {
  const File file = File::open_input(path);
  if (file.size() > most_bytes) {
    throw Error("{}: is over {}", path.string(), format_bytes(static_cast<double>(most_bytes)));
  }
  const std::string start = file.read_at(0, 3);
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw Error("{}: is UTF-16; save it as UTF-8", path.string());
  }
  return file.read_at(start == "\xef\xbb\xbf" ? 3 : 0, file.size());
}

}  // namespace flatout
