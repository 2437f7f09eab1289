#include "report/page.h"

#include "core/error.h"
#include "page_template.h"
#include "report/explanation.h"
#include "report/json_document.h"
#include "report/mix_text.h"
#include "report/results_json.h"
#include "report/results_text.h"
#include "report/tune_text.h"

namespace flatout::report {
namespace {

void keep_first(Json& list, int64_t count) {
  if (std::ssize(list) > count) list.erase(list.begin() + count, list.end());
}

// Only what the charts need, so that the page stays small whatever the input.
template <class Record>
Json data_of(std::string_view command, const Record& record, const std::string& verdict) {
  Json data = Json::parse(to_json(record));
  data.update(
      {{"command", command}, {"verdict", verdict}, {"text", to_text(record).substr(0, 200'000)}});
  for (const char* unused : {"processes", "files", "tried", "tiles"}) data.erase(unused);
  keep_first(data["findings"], 30);
  keep_first(data["notes"], 30);
  keep_first(data["results"], 1000);
  int profiles = 0;
  for (Json& result : data["results"]) {
    result.erase("blocks");
    if (result["profile"].is_null() || ++profiles > 4) {
      result.erase("profile");
      continue;
    }
    Json& layers = result["profile"]["layers"];
    std::ranges::stable_sort(layers.get_ref<Json::array_t&>(), std::greater(),
                             [](const Json& layer) { return layer["ms"].get<double>(); });
    keep_first(layers, 12);
  }
  return data;
}

std::string page_of(const Json& data) {
  constexpr std::string_view kMark = "{{data}}";
  std::string page(kPageTemplate.substr(0, kPageTemplate.find(kMark)));
  // So that no name from a user's file can end the element that holds it.
  for (const char letter : dump(data, -1))
    page += letter == '<' ? "\\u003c" : std::string(1, letter);
  return page.append(kPageTemplate.substr(kPageTemplate.find(kMark) + kMark.size()));
}

Json json_of(const records::Sketch& sketch) {
  Json lanes = Json::array();
  for (const auto& [name, bars] : sketch.lanes) {
    Json list = Json::array();
    for (const auto& [time, kind, label] : bars)
      list.push_back({time.begin, time.size(), static_cast<int>(kind), label});
    lanes.push_back({{"name", name}, {"bars", list}});
  }
  return {{"clock", sketch.clock}, {"lanes", lanes}};
}

}  // namespace

std::string to_page(const records::BenchRecord& bench) {
  return page_of(data_of("bench", bench, verdict_of(bench)));
}
std::string to_page(const records::TuneRecord& tune) {
  return page_of(data_of("tune", tune, verdict_of(tune)));
}
std::string to_page(const records::MixRecord& mix) {
  return page_of(data_of("mix", mix, verdict_of(mix)));
}

std::string to_page(const records::Explanation& explanation) {
  Json data =
      data_of("explain", explanation, explanation.findings.empty() ? std::string(kNoFault) : "");
  for (const records::Sketch& sketch : explanation.sketches)
    data["sketches"].push_back(json_of(sketch));
  constexpr int kMostDevices = 100;
  int devices = 0;
  for (const auto& [model, members] : explanation.sharings) {
    for (const auto& [device, alone, together] : members) {
      if (++devices > kMostDevices) break;
      for (const auto& [phase, rate] : {std::pair("alone", alone), std::pair("together", together)})
        data["results"].push_back({{"workload", fmt::format("{} {}", model, device)},
                                   {"phase", phase},
                                   {"items_per_second", rate}});
    }
  }
  return page_of(data);
}

}  // namespace flatout::report
