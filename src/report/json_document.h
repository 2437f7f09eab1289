#pragma once

#include <nlohmann/json.hpp>

#include "core/units.h"
#include "records/finding.h"
#include "records/layer_record.h"
#include "records/tile_record.h"

// For the files of this folder that write JSON.
namespace flatout::report {

using Json = nlohmann::ordered_json;

inline constexpr int kFormat = 1;

// File names and node names needn't be UTF-8.
inline std::string dump(const Json& document, int indent = 2) {
  return document.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}
inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json milliseconds(const std::optional<double>& seconds) {
  return seconds ? Json(1e3 * *seconds) : Json();
}

inline double megabytes(int64_t bytes) { return static_cast<double>(bytes) / kMegabyte; }

inline Json describe(Size size) { return {{"width", size[kX]}, {"height", size[kY]}}; }
Json describe(const records::Finding& finding);
Json describe(const records::Profile& profile);
Json describe(const records::TileOption& option);
Json describe(const records::TileTable& table);

}  // namespace flatout::report
