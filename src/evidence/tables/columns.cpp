#include "evidence/tables/columns.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/units.h"
#include "evidence/text/lines.h"

namespace flatout::evidence {
namespace {

// In small letters, a space around each word: "Batch_Size" and "batchSize" are " batch size ".
std::string words_of(const std::string& heading) {
  static const Pattern word(R"((?:\xc2?\xb5|\xce\xbc)s|[A-Z]+[a-z]*\d*|[a-z]+\d*|\d+|[/%])");
  std::string words = " ";
  static const Pattern run_together(R"((?i)^(latency|time|duration)([mun]s)$)");
  if (const auto parts = run_together.find(heading))
    return lower_case(fmt::format(" {} {} ", (*parts)[1], (*parts)[2]));
  for (const Match& match : word.find_all(heading))
    words += (match[0] == "/" ? "per" : lower_case(match[0])) + " ";
  return words;
}

void read_unit(const std::string& words, Column& column) {
  static const Pattern item_rate(
      " (?:fps|ips|(?:images?|imgs?|frames?|items?|samples?) (?:per )?(?:s|sec|second)) ");
  static const Pattern call_rate(
      " (?:qps|rps|hz|(?:queries|calls|batches|requests|inferences|infer|inf|it) (?:per "
      ")?(?:s|sec|second)) ");
  static const Pattern any_rate(" (?:throughput|rate|per (?:s|sec|second)) ");
  static const Pattern per_item(" per (?:image|img|frame|item|sample) ");
  if (item_rate.finds(words) || per_item.finds(words)) column.counts = Column::Counts::kItems;
  if (call_rate.finds(words)) column.counts = Column::Counts::kCalls;
  column.is_rate = item_rate.finds(words) || call_rate.finds(words) || any_rate.finds(words);
  for (const std::string& word : split(words, ' ')) {
    if (!column.is_rate && seconds_per(word)) column.unit_seconds = seconds_per(word);
  }
}

Role role_of(const std::string& words, const Column& column) {
  static const std::array<std::pair<Pattern, Role>, 12> roles{{
      {Pattern(" (?:%|percent|usage|util\\w*|std\\w*|sd|error|interval|load|compile|first|warm ?up|"
               "init|copy|memory|mem|power|speedup|ratio|version|kind|over|date|timestamp|notes?|"
               "comments?|remarks?|status|verdict|rank|settings) |^ (?:run|trial|rep\\w*|iteration|"
               "no|id|index|row)(?: \\w+)? $"),
       Role::kIgnored},
      {Pattern(" (?:alone|solo|standalone|isolated|isolation|separate\\w*|individual\\w*) "),
       Role::kAlone},
      {Pattern(
           " (?:together|concurrent(?:ly)?|combined|simultaneous\\w*|shared|in parallel|at once) "),
       Role::kTogether},
      {Pattern("^ (?:(?:n|num|number of) )?(?:batch(?:es)?(?: ?size| sz)?|bs|bsz|b)(?: "
               "(?:n|images|items|samples))? $"),
       Role::kBatch},
      {Pattern("^ (?:\\w+ ){0,3}(?:n|num)?(?:threads?|cores?)(?: count| num\\w*| used)? $"),
       Role::kThreads},
      {Pattern("^ (?:\\w+ ){0,2}(?:n|num)?(?:streams?|nireq|concurrency)(?: count)? $"),
       Role::kStreams},
      {Pattern("^ (?:models?|networks?|net)(?: name| file)? $"), Role::kModel},
      {Pattern(
           "^ (?:target )?(?:devices?|target|back ?end|delegate|accelerator|hardware|hw|processor|"
           "(?:execution )?provider|engine|unit|config\\w*|setup)(?: name| type)? $"),
       Role::kDevice},
      {Pattern("^ (?:(?:input|image|img) (?:size|shape|resolution)|resolution|imgsz) $"),
       Role::kSize},
      {Pattern("^ (?:precision|dtype|data type) $"), Role::kPrecision},
      {Pattern(" (?:latency|latencies|lat|time|duration|elapsed|runtime) "), Role::kLatency},
      {Pattern("^ $"), Role::kIgnored},
  }};
  for (const auto& [pattern, role] : roles) {
    const bool is_setting = role > Role::kIgnored && role < Role::kLatency;
    const bool has_unit = column.is_rate || column.unit_seconds;
    const bool is_belied = (is_setting && has_unit) || (role == Role::kLatency && column.is_rate);
    if (pattern.finds(words) && !is_belied) return role;
  }
  if (column.is_rate) return Role::kRate;
  return column.unit_seconds ? Role::kLatency : Role::kOther;
}

int preference_of(const std::string& words, const Column& column) {
  static const Pattern median(" (?:median|p50) ");
  static const Pattern other(
      R"( (?:min\w*|max\w*|p\d+|\d+|percentile|total|best|worst|low|high) )");
  static const Pattern latency(" (?:latency|inference|infer) ");
  const bool is_share = column.counts == Column::Counts::kItems && !column.is_rate;
  return (median.finds(words) ? 4 : 0) - (other.finds(words) ? 8 : 0) - (is_share ? 8 : 0) +
         (latency.finds(words) ? 1 : 0) +
         (column.is_rate && column.counts != Column::Counts::kUnknown ? 1 : 0) +
         (column.is_rate && column.counts == Column::Counts::kItems ? 1 : 0);
}

}  // namespace

Column column_named(const std::string& heading) {
  static const Pattern device(" (cpu|i?gpu|npu|dla\\d?|tpu|dsp|nnapi) ");
  const std::string words = words_of(heading);
  Column column{heading};
  read_unit(words, column);
  column.role = role_of(words, column);
  column.preference = preference_of(words, column);
  if (const auto named = device.find(words); named && column.is_measured())
    column.device = named->text(1);
  return column;
}

std::optional<std::vector<Column>> header_in(const Cells& cells) {
  constexpr size_t kMostColumns = 256;
  if (cells.size() < 2 || cells.size() > kMostColumns) return std::nullopt;
  std::vector<Column> columns;
  for (const std::string& cell : cells) {
    // A row of figures whose cells have units is no header.
    if (!cell.empty() && cell.find_first_of("0123456789") == 0 && !contains(cell, "th"))
      return std::nullopt;
    columns.push_back(cell.size() > kLongestHeading ? Column{cell} : column_named(cell));
  }
  const bool has_setting = std::ranges::any_of(columns, [](const Column& column) {
    return column.role > Role::kIgnored && !column.is_measured();
  });
  if (!has_setting || std::ranges::none_of(columns, &Column::is_measured)) return std::nullopt;
  return columns;
}

}  // namespace flatout::evidence
