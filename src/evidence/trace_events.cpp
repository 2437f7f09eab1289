#include "evidence/trace_events.h"

#include <charconv>

#include "core/error.h"
#include "core/text_file.h"
#include "core/units.h"

namespace flatout::evidence {
namespace {

constexpr int64_t kMostTraceBytes = 8192 * kMegabyte;
// A piece and its parsed form fit a core's cache.
constexpr size_t kPieceBytes = 1 << 18;
constexpr size_t kMostPieceBytes = 64 * kMegabyte;
constexpr std::string_view kSpace = " \t\r\n";

// A place between two objects of a list.
struct Cut {
  size_t end = 0;   // Of the first.
  size_t next = 0;  // The start of the second.
};

// The last place before `limit` that looks like one between events. Parsing what precedes it is
// the proof.
std::optional<Cut> guess_cut(std::string_view text, size_t limit) {
  constexpr std::array kFirstKeys{"\"ph\"",  "\"name\"", "\"cat\"", "\"args\"", "\"pid\"",
                                  "\"tid\"", "\"ts\"",   "\"dur\"", "\"id\"",   "\"bp\""};
  const auto before = [&](size_t at) {
    return at == 0 ? std::string_view::npos : text.find_last_not_of(kSpace, at - 1);
  };
  const auto is_at = [&](size_t at, char letter) { return at < text.size() && text[at] == letter; };
  for (size_t open = limit; open > 0 && (open = text.rfind('{', open - 1)) < text.size();) {
    const size_t comma = before(open);
    if (!is_at(comma, ',') || !is_at(before(comma), '}')) continue;
    const std::string_view members =
        text.substr(std::min(text.find_first_not_of(kSpace, open + 1), text.size()));
    if (std::ranges::any_of(kFirstKeys, [&](const char* key) { return members.starts_with(key); }))
      return Cut{before(comma) + 1, open};
  }
  return std::nullopt;
}

std::optional<double> number_of(Element element) {
  double number = 0;
  if (element.get(number) == simdjson::SUCCESS) return number;
  const std::string_view text = text_of(element);
  const bool is_read = std::from_chars(text.begin(), text.end(), number).ec == std::errc();
  return is_read ? std::optional(number) : std::nullopt;
}

Event event_of(Object object) {
  Event event;
  for (const auto [key, value] : object) {
    if (key == "cat") {
      event.category = text_of(value);
    } else if (key == "name") {
      event.name = text_of(value);
    } else if (key == "ts") {
      event.start_us = number_of(value);
    } else if (key == "dur") {
      event.duration_us = number_of(value);
    } else if (key == "pid") {
      event.process = integer_of(value).value_or(0);
    } else if (key == "args" && value.is_object()) {
      event.arguments = Object(value);
    }
  }
  return event;
}

// Each piece is closed, and the next one opened, so as to be a document like the whole.
class PieceReader {
 public:
  explicit PieceReader(const TraceVisitor& visitor) : visitor_(visitor) {}

  void read(Input& input) {
    bool has_more = input.append_to(text_, kPieceBytes, kMostTraceBytes);
    if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
    is_list_ = text_.find_first_not_of(kSpace) == text_.find('[');
    while (has_more) {
      const bool is_taken = take_piece();
      if (text_.size() >= kMostPieceBytes) throw damaged();
      has_more = input.append_to(text_, is_taken ? kPieceBytes : text_.size(), kMostTraceBytes);
    }
    if (visit(text_)) return;
    const size_t last = text_.find_last_not_of(kSpace);
    const bool is_closed = last < text_.size() && text_[last] == (is_list_ ? ']' : '}');
    if (is_closed && error_ != simdjson::TAPE_ERROR) throw damaged();
    throw Error(
        "is cut short or damaged: its JSON does not end properly. Let the profiler finish, and "
        "copy the whole file");
  }

 private:
  bool take_piece() {
    constexpr int kGuesses = 3;
    size_t limit = text_.size();
    for (int guess = 0; guess < kGuesses; ++guess) {
      const auto cut = guess_cut(text_, limit);
      if (!cut) break;
      piece_.assign(text_, 0, cut->end).append(is_list_ ? "]" : "]}");
      if (visit(piece_)) {
        text_.replace(0, cut->next, is_list_ ? "[" : "{\"" + open_key_ + "\":[");
        done_bytes_ += static_cast<double>(cut->next);
        return true;
      }
      limit = cut->end - cut->end / 4;
    }
    return false;
  }

  bool visit(std::string& document) {
    document.reserve(document.size() + simdjson::SIMDJSON_PADDING);
    Element root;
    error_ = parser_.parse(document).get(root);
    if (error_ != simdjson::SUCCESS) return false;
    visit_events(root);
    if (!root.is_object()) return true;
    for (const auto [key, value] : Object(root)) {
      open_key_ = key;
      if (key == "traceEvents") {
        visit_events(value);
      } else if (visitor_.member) {
        visitor_.member(key, value);
      }
    }
    return true;
  }

  void visit_events(Element list) const {
    if (!list.is_array()) return;
    for (const Element item : simdjson::dom::array(list)) {
      if (item.is_object()) visitor_.event(event_of(Object(item)));
    }
  }

  Error damaged() const {
    return Error("is damaged: it is not a trace's JSON after the first {} ({})",
                 format_bytes(done_bytes_),
                 error_ == simdjson::SUCCESS ? "an event has no end" : error_message(error_));
  }

  const TraceVisitor& visitor_;
  simdjson::dom::parser parser_;
  simdjson::error_code error_ = simdjson::SUCCESS;
  std::string text_;
  std::string piece_;
  std::string open_key_;
  double done_bytes_ = 0;
  bool is_list_ = false;
};

}  // namespace

void read_trace_events(Input& input, const TraceVisitor& visitor) {
  PieceReader(visitor).read(input);
}

std::string_view text_of(Element element) {
  std::string_view text;
  return element.get(text) == simdjson::SUCCESS ? text : "";
}

std::optional<int64_t> integer_of(Element element) {
  int64_t number = 0;
  if (element.get(number) == simdjson::SUCCESS) return number;
  std::string_view text = text_of(element);
  const bool is_hex = text.starts_with("0x");
  if (is_hex) text.remove_prefix(2);
  const auto read = std::from_chars(text.begin(), text.end(), number, is_hex ? 16 : 10);
  return read.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::string_view text_at(Object object, std::string_view key) {
  Element value;
  return object[key].get(value) == simdjson::SUCCESS ? text_of(value) : "";
}

std::optional<int64_t> integer_at(Object object, std::string_view key) {
  Element value;
  return object[key].get(value) == simdjson::SUCCESS ? integer_of(value) : std::nullopt;
}

}  // namespace flatout::evidence
