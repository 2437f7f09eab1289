#include "commands/tuning.h"
#include "core/clock.h"
#include "core/output_file.h"
#include "graph/grid.h"
#include "tune/space.h"
#include "tune/tile_search.h"

namespace flatout::commands {
namespace {

using records::TuneRecord;

std::optional<graph::Tiling> tiling_for(const TuneOptions& options) {
  if (!options.inputs.image || options.models.size() != 1) return std::nullopt;
  const Size image = *options.inputs.image;
  tune::require_side_limit(image);
  try {
    graph::Network network(graph::read_onnx(options.models.front()));
    if (!network.geometry()) return std::nullopt;
    graph::Tiling tiling(std::move(network), image);
    return tiling.obstacle() ? std::nullopt : std::optional(std::move(tiling));
  } catch (const Error&) {
    // It is no image network, and --image is then the size of its input.
    return std::nullopt;
  }
}

void refuse_other_limits(const TuneOptions& options) {
  int64_t threads = options.threads.empty() ? 0 : options.threads.back();
  for (const std::string& text : options.targets)
    threads = std::max<int64_t>(threads, engines::parse_target(text).threads().value_or(0));
  if (threads > options.most_cores.value_or(INT32_MAX))
    throw UsageError("{} threads are more than --max-cores", threads);
  const bool has_streams =
      std::ranges::any_of(options.streams, [](int64_t count) { return count > 1; });
  if (options.most_p99_seconds || options.rate || has_streams || !options.inputs.shapes.empty()) {
    throw UsageError(
        "with --image this model is tuned for 'run', which has no --max-p99, --rate, --streams or "
        "--shape; to tune single calls, give --shape alone");
  }
}

// Small enough to be quick, and large enough to rank the engines as tiles will.
Size probe_size(const graph::Tiling& tiling) {
  for (int64_t side = 384;; side *= 2) {
    const Size size = graph::Grid(tiling, {side, side}).tile();
    if (tiling.output_of(size)) return size;
  }
}

std::vector<int64_t> square_sides(const records::TileTable& table, const TuneOptions& options) {
  std::vector<int64_t> sides;
  for (const records::TileOption& option :
       options.tiles.size() < 5 ? std::vector<records::TileOption>{} : table.options) {
    if (option.ruled_out.empty() && option.tile[kY] == option.tile[kX])
      sides.push_back(option.tile[kX]);
  }
  return sides;
}

void note_faster_estimates(TuneRecord& record) {
  const double best_seconds = record.results.front().image.value().seconds;
  for (const records::Result& result : record.results) {
    if (!result.rank || !result.image->is_estimate || result.image->seconds >= best_seconds)
      continue;
    record.notes.push_back(fmt::format(
        "{} on {} may be faster than the best, but was only estimated; a longer --budget measures "
        "more",
        result.image->tile ? format_size(result.image->tile->tile) : "streaming", result.name()));
  }
}

void conclude(TuneRecord& record, const graph::Tiling& tiling, const std::filesystem::path& model) {
  for (records::Result& result : record.results) result.model = model;
  const auto best_tiled = std::ranges::find_if(
      record.results, [](const auto& result) { return result.rank && result.image->tile; });
  if (best_tiled != record.results.end())
    tune::choose(*record.tiles, tiling, *best_tiled->image->tile);
  if (record.results.empty()) return;
  const records::Result& best = record.results.front();
  if (!best.rank) {
    if (best.image)
      record.unmet_limits =
          fmt::format("it takes {}, over {}", format_bytes(best.image->peak_bytes),
                      format_bytes(record.tiles->memory_bytes));
    return;
  }
  note_faster_estimates(record);
  record.plan = plan_of(best, model);
  if (best.image->tile) record.plan->tile = best.image->tile->tile;
}

}  // namespace

std::optional<TuneRecord> tune_tiles(const TuneOptions& options, double start_seconds) {
  const std::optional<graph::Tiling> tiling = tiling_for(options);
  if (!tiling) return std::nullopt;
  refuse_other_limits(options);
  const auto memory_bytes = static_cast<double>(limits_of(options).memory_bytes);
  TuneRecord record;
  record.goal = "image";
  record.tiles = tune::tile_table(*tiling, *options.inputs.image,
                                  {memory_bytes, options.tiles, options.batches});

  // The engines get the model as `run` gives it to them.
  const graph::Network& network = tiling->network();
  const ScratchFolder folder;
  const std::filesystem::path model = options.models.front();
  TuneOptions sampling = options;
  sampling.models = {folder.path() / model.filename()};
  OutputFile(sampling.models.front()).commit(network.serialize());
  sampling.inputs.image = probe_size(*tiling);

  Tuning tuning(sampling, start_seconds, true);
  const tune::Space space{.physical_cores = INT32_MAX, .threads = tuning.thread_counts()};
  tune::Points targets;
  for (const tune::Point& family : tuning.families()) {
    tune::Point& target = targets.emplace_back(space.plain(family));
    if (target.target.engine != "native") target.target.options.emplace("denormals", "flush");
  }
  tune::TileSearch search(tuning.trials(), *tiling, *record.tiles, *sampling.inputs.image);
  tuning.attempt(record, [&] {
    tuning.trials().keep_back(0.25 * tuning.budget_seconds());
    search.run(targets, options.batches.empty());
    if (const auto sides = square_sides(*record.tiles, options); !sides.empty()) {
      if (const auto cliff = search.find_cliffs(sides)) record.findings.push_back(*cliff);
    }
    tuning.trials().keep_back(0.02 * tuning.budget_seconds());
    search.confirm(0.2 * tuning.budget_seconds());
  });
  record.search_seconds = now_seconds() - start_seconds;
  record.results = search.results();
  conclude(record, *tiling, model);
  if (record.plan) record.plan->memory_bytes = options.memory_bytes;
  tuning.finish(record, model);
  return record;
}

}  // namespace flatout::commands
