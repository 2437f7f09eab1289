#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "core/error.h"
#include "core/text_file.h"

namespace flatout::evidence {

// Whether `text` is nested little enough to parse: copying or comparing a document recurses as deep
// as it is. The parser's own callback could tell, but makes a list of objects take quadratic time.
bool is_shallow_json(std::string_view text);

// A view of its message, without the library's code for it.
std::string_view cause_of(const nlohmann::json::exception& error);

// What `read` makes of a file's document. Errors name the file, and the library's own say that it
// is not `expected`.
template <class Json, class Record>
Record read_json_file(const std::filesystem::path& path, int64_t most_bytes,
                      std::string_view expected, Record (*read)(const Json&)) {
  const std::string text = read_text_file(path, most_bytes);
  try {
    if (!is_shallow_json(text)) throw Error("is nested too deeply");
    return read(Json::parse(text));
  } catch (const nlohmann::json::exception& error) {
    throw Error("{}: is not {}: {}", path.string(), expected, cause_of(error));
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace flatout::evidence
