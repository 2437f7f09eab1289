#include "report/tune_text.h"

#include <fmt/ranges.h>

#include "records/labels.h"
#include "report/results_text.h"
#include "report/table.h"
#include "report/text.h"

namespace flatout::report {
namespace {

using records::Result;
using records::TileOption;
using records::TuneRecord;

std::string times(double factor) { return factor > 0 ? fmt::format("{:.2f}", factor) : ""; }

std::string tile_text(const TileOption& option) {
  return fmt::format("{} of {}{}", counted(option.count[kY] * option.count[kX], "tile"),
                     format_size(option.tile),
                     option.batch > 1 ? fmt::format(" at batch {}", option.batch) : "");
}

std::vector<std::string> tile_cells(const TileOption& option) {
  const bool is_cut = option.work_factor > 0;
  return {format_size(option.tile) + (option.divides_evenly ? "*" : " "),
          is_cut ? std::to_string(option.batch) : "",
          is_cut ? format_size(option.keeps) : "",
          is_cut ? format_size(option.count) : "",
          times(option.inner_work),
          times(option.work_factor),
          is_cut ? format_bytes(option.ruled_out.empty() ? option.usual_bytes : option.least_bytes)
                 : ""};
}

void add_measured(std::vector<std::string>& cells, const Result& result) {
  const records::ImageFigures& image = result.image.value();
  if (image.tile) cells.back() = format_bytes(image.peak_bytes);
  cells.insert(
      cells.end(),
      {result.name() + (result.asked_precision.empty() ? "" : " " + result.asked_precision),
       format_number(image.pixels_per_second / 1e6), format_seconds(image.seconds)});
  const char* if_fits = result.rank == 1 ? "best" : "";
  cells.emplace_back(image.fits ? if_fits : "over the limit");
  if (image.is_estimate) cells.back() += cells.back().empty() ? "estimated" : ", estimated";
}

std::string image_verdict(const TuneRecord& tune) {
  const Result& best = tune.results.front();
  const auto method = [](const Result& result) {
    return result.image->tile ? tile_text(*result.image->tile) : "streaming";
  };
  std::string text = fmt::format("Best: {} on {}, about {} for the image.", method(best),
                                 best.name(), format_seconds(best.image->seconds));
  const auto tiled = std::ranges::find_if(
      tune.results, [](const Result& result) { return result.rank && result.image->tile; });
  if (tiled != tune.results.end() && &*tiled != &best) {
    text += fmt::format(" The best tiling, {} on {}, takes {:.2f} times as long.", method(*tiled),
                        tiled->name(), tiled->image->seconds / best.image->seconds);
  }
  return wrapped(text, 0);
}

std::string figures_text(const Result& result) {
  return fmt::format(
      "{} items a second, {} a call{}, {}", format_number(result.items_per_second.value),
      format_duration(result.call_seconds()),
      result.p99_seconds ? fmt::format(" (p99 {})", format_duration(*result.p99_seconds)) : "",
      format_bytes(static_cast<double>(result.peak_rss_bytes)));
}

std::string search_verdict(const TuneRecord& tune) {
  const Result& best = tune.results.front();
  const std::string setting = fmt::format(
      "{}{} at batch {}", records::Labels(tune.results).models_vary() ? best.model + " on " : "",
      best.settings, best.batch);
  if (!tune.unmet_limits.empty()) {
    return wrapped(fmt::format("No setting meets the limits. The nearest is {}: {}.", setting,
                               tune.unmet_limits),
                   0);
  }
  std::string text = printable("Best: " + setting) + "\n  " + figures_text(best) + '\n';
  for (const auto& [target, ratio] : tune.gains) {
    text += (ratio.low <= 1 && ratio.high >= 1) || std::abs(ratio.value - 1) < 0.03
                ? fmt::format("  as fast as {} left to itself\n", target)
                : fmt::format("  {:.2f} times as fast as {} left to itself ({:.2f} to {:.2f})\n",
                              ratio.value, target, ratio.low, ratio.high);
  }
  for (const Result& result : std::span(tune.results).subspan(1)) {
    if (result.rank != 1) continue;
    text += printable(fmt::format(
                "  {} {} at batch {}",
                result.verdict == records::Verdict::kTie ? "tied with" : "too close to tell from",
                result.settings, result.batch)) +
            '\n';
  }
  return text;
}

// The best few, and those that trade latency for throughput.
std::string search_table(const TuneRecord& tune) {
  constexpr size_t kShown = 6;
  const records::Labels labels(tune.results);
  Table table({">rank", "model", "settings", ">batch", ">items/s", ">p50", ">p99", ">CPU/item",
               ">memory", ""});
  for (size_t i = 0; i < tune.results.size(); ++i) {
    const Result& result = tune.results[i];
    const bool is_on_frontier = std::ranges::count(tune.frontier, i) > 0;
    if (!result.is_measured() || (i >= kShown && !is_on_frontier)) continue;
    table.add({result.rank ? std::to_string(*result.rank) : "-",
               labels.models_vary() ? labels.model(result) : "", result.settings,
               std::to_string(result.batch), format_number(result.items_per_second.value),
               format_duration(result.call_seconds()),
               result.p99_seconds ? format_duration(*result.p99_seconds) : "-",
               result.cpu_seconds_per_item > 0 ? format_duration(result.cpu_seconds_per_item) : "-",
               format_bytes(static_cast<double>(result.peak_rss_bytes)),
               is_on_frontier && tune.frontier.size() > 1 ? "frontier" : ""});
  }
  return table.text() + '\n';
}

}  // namespace

std::string to_text(const records::TileTable& table, const records::Results& results) {
  Table rows({">tile ", ">batch", ">keeps", ">grid", ">inner work", ">all work", ">memory",
              "target", ">MP/s", ">image", ""});
  for (const TileOption& option : table.options) {
    bool is_measured = false;
    for (const Result& result : results) {
      if (!result.image || !result.image->tile || result.image->tile->tile != option.tile ||
          result.batch != option.batch)
        continue;
      std::vector<std::string> cells = tile_cells(option);
      add_measured(cells, result);
      rows.add(cells);
      is_measured = true;
    }
    if (is_measured) continue;
    std::vector<std::string> cells = tile_cells(option);
    std::string remark = option.ruled_out;
    if (remark.empty() && !results.empty()) remark = "not measured";
    if (remark.empty() && option.usual_bytes > table.memory_bytes) remark = "may not fit";
    cells.insert(cells.end(), {"", "", "", remark});
    rows.add(cells);
  }
  for (const Result& result : results) {
    if (!result.image || result.image->tile) continue;
    std::vector<std::string> cells{"streamed ", "", "", "", "", "", ""};
    add_measured(cells, result);
    rows.add(cells);
  }
  std::string text = fmt::format(
      "{} within {}.\nA tile's size includes its halo; * divides the image evenly.\n\n{}",
      format_size(table.image), format_bytes(table.memory_bytes), rows.text());
  if (!table.obstacle.empty())
    text += '\n' + wrapped("It must run whole: " + table.obstacle + ".", 0);
  if (results.empty() && !table.chosen && table.obstacle.empty())
    text += "\nNone of these tiles fits.\n";
  if (results.empty() && table.chosen) {
    text += '\n' + wrapped(fmt::format("By arithmetic, use {}: {:.2f} times the work of one whole "
                                       "call. --json lists each tile's place.",
                                       tile_text(*table.chosen), table.chosen->work_factor),
                           0);
  }
  return text;
}

std::string verdict_of(const TuneRecord& tune) {
  if (tune.results.empty() || !tune.results.front().rank) return tune.failure;
  return tune.tiles ? image_verdict(tune) : search_verdict(tune);
}

std::string to_text(const TuneRecord& tune) {
  if (tune.results.empty()) return "";
  const Result& first = tune.results.front();
  std::string text;
  if (tune.tiles) {
    text = printable(first.model) + ": " + to_text(*tune.tiles, tune.results) + '\n' +
           failures(tune.results);
    if (first.rank) text += image_verdict(tune);
  } else {
    text = printable(fmt::format("{}: {} tried for {}, in {}", first.model,
                                 counted(std::ssize(tune.results), "setting"), tune.goal,
                                 format_seconds(tune.seconds))) +
           "\n\n" + search_table(tune) + failures(tune.results);
    if (first.is_measured() && (first.rank || !tune.unmet_limits.empty()))
      text += search_verdict(tune);
  }
  text += to_text(tune.findings);
  if (tune.recipe.empty()) return text;
  text += "\nThe same settings without flatout:\n\n";
  for (const std::string& line : tune.recipe) text += "    " + printable(line) + '\n';
  return text;
}

}  // namespace flatout::report
