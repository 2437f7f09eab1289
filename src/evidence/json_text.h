#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace flatout::evidence {

// Whether `text` is nested little enough to parse: copying or comparing a document recurses as deep
// as it is. The parser's own callback could tell, but makes a list of objects take quadratic time.
bool is_shallow_json(std::string_view text);

// A view of its message, without the library's code for it.
std::string_view cause_of(const nlohmann::json::exception& error);

}  // namespace flatout::evidence
