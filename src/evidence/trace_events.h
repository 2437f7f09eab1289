#pragma once

#include <simdjson.h>

#include <functional>
#include <optional>

#include "evidence/input.h"

// Files in the Trace Event format, read a piece at a time so that their size doesn't matter.
namespace flatout::evidence {

using Element = simdjson::dom::element;
using Object = simdjson::dom::object;

struct Event {
  std::string_view category;
  std::string_view name;
  std::optional<double> start_us;
  std::optional<double> duration_us;
  int64_t process = 0;
  std::optional<Object> arguments;
};

struct TraceVisitor {
  std::function<void(const Event&)> event;
  // The members of the document other than its events. A long list comes in several parts.
  std::function<void(std::string_view key, Element value)> member;
};

// What the visitor is handed lasts only for that call. Throws Error.
void read_trace_events(Input& input, const TraceVisitor& visitor);

// Empty if it is something else.
std::string_view text_of(Element element);
// Also from a string, as some versions write them.
std::optional<int64_t> integer_of(Element element);

std::string_view text_at(Object object, std::string_view key);
std::optional<int64_t> integer_at(Object object, std::string_view key);

}  // namespace flatout::evidence
