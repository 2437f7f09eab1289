#include "tune/tile_search.h"

#include "engines/tiles/image_session.h"
#include "engines/tiles/runner.h"

namespace flatout::tune {
namespace {

using Manner = Trials::Manner;
using records::TileOption;

// Reading or writing a sample of an uncompressed file, as a share of a core's time.
constexpr double kFileSampleSeconds = 0.7e-9;

// What `run` takes before it plans: itself, its codecs and their buffers.
constexpr double kProgramBytes = 40 * kMegabyte;

bool is_streaming(const Point& point) { return point.target.engine == "native"; }
double pixels_of(Size size) { return Shape{1, size}.pixels(); }

// The blocks, with whole images as their items.
std::vector<measure::Block> in_images(const Result& result) {
  std::vector<measure::Block> blocks = result.blocks;
  const double scale = result.image->seconds * result.items_per_second.value;
  for (measure::Block& block : blocks) block.items /= scale;
  return blocks;
}

// Ranks `group` among themselves, behind all that `results` has.
void append_ranked(const Results& group, Results& results) {
  std::vector<std::vector<measure::Block>> blocks(group.size());
  std::ranges::transform(group, blocks.begin(), in_images);
  const auto ahead = static_cast<int>(results.size());
  for (measure::Standing standing : measure::rank(
           std::vector<measure::Blocks>(blocks.begin(), blocks.end()), Goal::kThroughput)) {
    if (ahead > 0) {
      standing.rank += ahead;
      standing.verdict = records::Verdict::kUndecided;
      standing.cost_over_best =
          measure::compare(blocks[standing.index], in_images(results.front()), Goal::kThroughput)
              .ratio;
    }
    standing.apply_to(results.emplace_back(group[standing.index]));
  }
}

}  // namespace

void TileSearch::run(const Points& targets, bool varies_batch) {
  const Results probes = trials_.compare(
      targets, {Goal::kLatency, Manner::kSurvey, 0.4 * static_cast<double>(targets.size())});
  double least_seconds = INFINITY;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!Demands::is_sound(probes[i])) continue;
    if (is_streaming(targets[i])) {
      trials_.compare({sample_for_streaming(targets[i])}, {Goal::kLatency, Manner::kSurvey, 0.3});
    } else if (probes[i].call_seconds() < least_seconds) {
      least_seconds = probes[i].call_seconds();
      tiler_ = targets[i];
    }
  }
  if (!tiler_) return;
  try_options(table_.options);
  if (varies_batch) try_batches();
  const Points ranked = ranked_points();
  const auto best = std::ranges::find_if_not(ranked, is_streaming);
  for (Point other : best == ranked.end() ? Points{} : targets) {
    if (is_streaming(other) || other == *tiler_) continue;
    other.tile = best->tile;
    trials_.compare({*best, other.at(best->batch)}, {Goal::kLatency, Manner::kSurvey, 1});
  }
}

// The ones with little work, which may win, have the first claim on the time.
void TileSearch::try_options(const std::vector<TileOption>& options) {
  const Result& probe = trials_.history().at(*tiler_);
  const auto call_seconds = [&](const TileOption& option) {
    return probe.call_seconds() * pixels_of(option.tile) / pixels_of(probe_) *
           static_cast<double>(option.batch);
  };
  for (TileOption& option : table_.options) {
    if (option.ruled_out.empty() && bytes_to_run(point_for(option)) > table_.memory_bytes)
      option.ruled_out = "does not fit beside the engine and the files' rows";
  }
  std::vector<TileOption> open;
  std::ranges::copy_if(options, std::back_inserter(open), [&](const TileOption& option) {
    return option.ruled_out.empty() && bytes_to_run(point_for(option)) <= table_.memory_bytes;
  });
  std::ranges::stable_sort(open, {}, [&](const TileOption& option) {
    return call_seconds(option) * std::pow(option.work_factor, 12);
  });
  for (const TileOption& option : open) {
    if (3.5 * call_seconds(option) > trials_.seconds_left()) continue;
    trials_.compare({point_for(option)}, {Goal::kLatency, Manner::kSurvey, 0.3});
  }
}

// Batches matter most to small tiles and to accelerators.
void TileSearch::try_batches() {
  const Points ranked = ranked_points();
  const auto best = std::ranges::find_if_not(ranked, is_streaming);
  if (best == ranked.end()) return;
  const Size smallest = std::ranges::find(table_.options, "", &TileOption::ruled_out)->tile;
  std::vector<std::pair<Size, int64_t>> wanted{{smallest, 8}, {best->tile.value(), 2}};
  if (trials_.history().at(*best).placement.kind == records::DeviceKind::kAccelerator) {
    wanted.insert(wanted.end(), {{*best->tile, 4}, {*best->tile, 8}, {smallest, 32}});
  }
  std::vector<TileOption> options;
  for (const auto& [tile, batch] : wanted) {
    const TileOption option = tile_option(tiling_, tile, batch, table_.memory_bytes);
    if (!option.ruled_out.empty() || option.usual_bytes > table_.memory_bytes) continue;
    const auto is_repeat = [&](const TileOption& other) {
      return other.tile == tile && other.batch == batch;
    };
    if (std::ranges::any_of(table_.options, is_repeat)) continue;
    const auto same = std::ranges::find(table_.options, tile, &TileOption::tile);
    options.push_back(*table_.options.insert(same + 1, option));
  }
  try_options(options);
}

std::optional<records::Finding> TileSearch::find_cliffs(const std::vector<int64_t>& sides) {
  if (!tiler_) return std::nullopt;
  Point square = *tiler_;
  square.tile = probe_;
  SizeSweep sweep(trials_, square, 1);
  sweep.run(sides, false);
  return sweep.finding();
}

void TileSearch::confirm(double seconds) {
  const Points ranked = ranked_points();
  Points points;
  double least_seconds = INFINITY;
  double round_seconds = 0;
  for (const Point& point : ranked) {
    const Result result = with_image_figures(point, trials_.history().at(point)).value();
    least_seconds = std::min(least_seconds, result.image->seconds);
    const bool contends = points.size() < 3 && result.image->seconds < 1.12 * least_seconds;
    if (!contends || 6 * (round_seconds + result.call_seconds()) > trials_.seconds_left()) continue;
    round_seconds += result.call_seconds();
    points.push_back(point);
  }
  trials_.compare(points, {Goal::kLatency, Manner::kConfirm,
                           std::min(seconds, std::max(2.0, 6 * round_seconds))});
}

// The full width, and enough rows for the deepest layers to work as they do on all.
Point TileSearch::sample_for_streaming(const Point& target) const {
  constexpr int64_t kMostWidth = 8192;
  const Size whole = tiling_.frame().graph.input().size;
  const double pixels_a_second = pixels_of(probe_) / trials_.history().at(target).call_seconds();
  const int64_t width = std::min(whole[kX], kMostWidth);
  const auto height = static_cast<int64_t>(
      std::clamp(1.5 * pixels_a_second / static_cast<double>(width), 128.0, 1024.0));
  Point sample = target;
  sample.tile =
      graph::Grid(tiling_, {std::max(height, 24 * tiling_.geometry(kY).alignment_px()), width})
          .tile();
  return sample;
}

Point TileSearch::point_for(const TileOption& option) const {
  Point point = tiler_.value().at(option.batch);
  point.tile = option.tile;
  return point;
}

// At 8 bits a sample.
double TileSearch::rows_bytes(const TileOption& option) const {
  const Shape input = tiling_.frame().graph.input();
  const Shape output = tiling_.frame().result();
  const Budget rows{.input_row_bytes = static_cast<double>(input.size[kX] * input.channels),
                    .output_row_bytes = static_cast<double>(output.size[kX] * output.channels)};
  return engines::tiles::file_rows_bytes(tiling_, graph::Grid(tiling_, option.tile), option.batch,
                                         rows);
}

double TileSearch::bytes_to_run(const Point& point) const {
  double bytes = kProgramBytes + 5 * static_cast<double>(tiling_.network().model().bytes);
  if (!is_streaming(point)) {
    const TileOption option = tile_option(tiling_, point.tile.value(), point.batch, INFINITY);
    bytes = kProgramBytes +
            engines::tiles::ImageSession::overhead_bytes(tiling_.network(), point.target) +
            option.usual_bytes + rows_bytes(option);
  }
  return bytes / Budget::kPlannedShare;
}

std::optional<Result> TileSearch::estimate_from(Point probe, Result result) const {
  if (probe.tile || !Demands::is_sound(result)) return std::nullopt;
  probe.tile = probe_;
  if (!is_streaming(probe)) {
    // The least work that fits, or else the least memory.
    const auto merit = [&](const TileOption& option) {
      const bool can_run = option.batch == 1 && option.work_factor > 0;
      Point point = probe;
      point.tile = option.tile;
      const double bytes = can_run ? bytes_to_run(point) : INFINITY;
      return std::pair(std::max(bytes, table_.memory_bytes), price_of(option));
    };
    probe.tile = std::ranges::min(table_.options, {}, merit).tile;
  }
  const auto has_figures = [&](const auto& entry) {
    const Point& point = entry.first;
    return point.tile && point.target == probe.target && entry.second.is_measured() &&
           (is_streaming(point) || point.tile == probe.tile);
  };
  if (std::ranges::any_of(trials_.history(), has_figures) ||
      (!is_streaming(probe) && tiler_ && probe.target != tiler_->target))
    return std::nullopt;
  const double growth = pixels_of(*probe.tile) / pixels_of(probe_);
  for (measure::Block& block : result.blocks) block.items /= growth;
  measure::summarise(result);
  result.peak_rss_bytes = static_cast<int64_t>(bytes_to_run(probe) * Budget::kPlannedShare);
  auto estimate = with_image_figures(probe, result);
  if (estimate) estimate->image->is_estimate = true;
  return estimate;
}

std::optional<Result> TileSearch::with_image_figures(const Point& point, Result result) const {
  if (!point.tile || !result.is_measured()) return std::nullopt;
  const Shape input = tiling_.frame().graph.input();
  const Shape output = tiling_.frame().result();
  records::ImageFigures& figures = result.image.emplace();
  figures.peak_bytes = static_cast<double>(result.peak_rss_bytes);
  double calls = input.pixels() / pixels_of(*point.tile);
  double copied_pixels = 0;
  if (!is_streaming(point)) {
    const TileOption option = tile_option(tiling_, *point.tile, point.batch, INFINITY);
    if (!option.ruled_out.empty() || option.tile != *point.tile) return std::nullopt;
    figures.tile = option;
    calls = static_cast<double>(option.calls());
    copied_pixels = option.work_factor * input.pixels();
    figures.peak_bytes += rows_bytes(option);
  }
  const double samples = (input.pixels() + copied_pixels) * static_cast<double>(input.channels) +
                         2 * output.pixels() * static_cast<double>(output.channels);
  const double call_seconds = static_cast<double>(result.batch) / result.items_per_second.value;
  figures.seconds = result.load_seconds + result.compile_seconds +
                    std::max(0.0, result.first_call_seconds - call_seconds) + calls * call_seconds +
                    samples * kFileSampleSeconds;
  figures.pixels_per_second = pixels_of(table_.image) / figures.seconds;
  // Streaming plans for the limit itself, and its sample's tensors are no part of a run.
  const double needed = std::max(bytes_to_run(point), is_streaming(point) ? 0 : figures.peak_bytes);
  figures.fits = needed <= table_.memory_bytes;
  if (!figures.fits) figures.peak_bytes = needed;
  return result;
}

Points TileSearch::ranked_points() const {
  std::vector<std::pair<double, Point>> scored;
  for (const auto& [point, measured] : trials_.history()) {
    const auto result = with_image_figures(point, measured);
    if (result && result->image->fits) scored.emplace_back(result->image->seconds, point);
  }
  std::ranges::stable_sort(scored, {}, [](const auto& entry) { return entry.first; });
  Points points;
  for (const auto& [seconds, point] : scored) points.push_back(point);
  return points;
}

Results TileSearch::results() const {
  Results timed;
  Results estimated;
  Results others;
  for (const auto& [point, measured] : trials_.history()) {
    const auto result =
        point.tile ? with_image_figures(point, measured) : estimate_from(point, measured);
    Results& fitting = point.tile ? timed : estimated;
    if (result) (result->image->fits ? fitting : others).push_back(*result);
    if (result || Demands::is_sound(measured) ||
        (!measured.is_measured() && measured.error.empty()))
      continue;
    others.push_back(measured);
    if (point.tile && !measured.error.empty())
      others.back().error = "at " + format_size(*point.tile) + ", " + measured.error;
  }
  Results results;
  append_ranked(timed, results);
  append_ranked(estimated, results);
  results.insert(results.end(), others.begin(), others.end());
  return results;
}

}  // namespace flatout::tune
