#include "core/text_file.h"

#include <iconv.h>

#include <memory>

#include "core/file.h"
#include "core/units.h"

namespace flatout {

std::string as_utf8(std::string bytes) {
  if (bytes.starts_with(kByteOrderMark)) bytes.erase(0, kByteOrderMark.size());
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8//IGNORE", "UTF-16"),
                                                          iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  std::array places{bytes.data(), text.data()};
  std::array left{bytes.size(), text.size()};
  iconv(converter.get(), places.data(), left.data(), &places[1], &left[1]);
  text.resize(text.size() - left[1]);
  return text;
}

std::string read_text_file(const std::filesystem::path& path, int64_t most_bytes) {
  const File file = File::open_input(path);
  if (file.size() > most_bytes) {
    throw Error("{}: is over {}", path.string(), format_bytes(static_cast<double>(most_bytes)));
  }
  return as_utf8(file.read_at(0, file.size()));
}

}  // namespace flatout
