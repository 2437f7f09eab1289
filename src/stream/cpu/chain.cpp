#include "stream/cpu/chain.h"

#include <atomic>
#include <numeric>
#include <ranges>

#include "core/clock.h"

namespace flatout::stream::cpu {
namespace {

// In the coarsest stage's columns. Narrower pieces lose more to the cost of each row's calls.
constexpr int64_t kUsualPiece = 96;
constexpr int64_t kNarrowestPiece = 24;
// Of one piece's rings and all the weights: what the smaller L2 caches hold.
constexpr double kMostBytes = 448 * 1024;
constexpr double kMostRepeats = 1.1;
// Each step fetches a piece's rings anew. Where those weigh, it makes at least so many rows.
constexpr int64_t kLeastRows = 8;

struct Window {
  int64_t rows = 1;
  bool is_reread = false;
};

// What one row of `reader` takes of its sources. None if it may go back to earlier rows.
std::optional<Window> window_of(const Stage& reader) {
  // A window that lies in the padding asks for the nearest row before its turn.
  if (const graph::Window* window = graph::window_of(reader.op, kY))
    return Window{window->span(),
                  window->span() > window->stride || window->pad_before + window->pad_after > 0};
  if (const auto* resize = std::get_if<graph::Resize>(&reader.op))
    return Window{resize->resample[kY].tap_count(), true};
  if (const auto* pad = std::get_if<graph::Pad>(&reader.op)) {
    if (pad->border[kY].mode == graph::Border::Mode::kReflect) return std::nullopt;
    return Window{1, pad->border[kY].before != 0 || reader.shape.size != reader.input_size};
  }
  return Window{reader.gathered()[kY], reader.spread()[kY] > 1};
}

// For each stage, who reads it, and with which read.
std::vector<std::vector<std::pair<int, size_t>>> readers_of(const Stages& stages) {
  std::vector<std::vector<std::pair<int, size_t>>> readers(stages.size());
  for (int i = 0; i < std::ssize(stages); ++i) {
    for (size_t k = 0; k < stages[i].read_count(); ++k) {
      const Read read = stages[i].read(k, kY, stages[i].shape.extent(kY));
      if (!read.range.empty()) readers[read.stage].emplace_back(i, k);
    }
  }
  return readers;
}

}  // namespace

std::vector<Chain> Chain::find(const Stages& stages, const Layers& layers, std::span<Traits> traits,
                               int threads) {
  const auto readers = readers_of(stages);
  std::vector<Chain> chains;
  // For each stage that is in one: the chain, and the link.
  std::vector<std::optional<std::pair<size_t, size_t>>> places(stages.size());
  const auto join = [&](Link link) {
    if (readers[link.stage].size() != 1) return false;
    const auto [reader, read] = readers[link.stage].front();
    const auto place = places[reader];
    const auto window = read < stages[reader].sources.size() ? window_of(stages[reader]) : Window{};
    if (!place || !window) return false;
    Chain& chain = chains[place->first];
    link.reader = place->second;
    link.read = read;
    link.window_rows = window->rows;
    link.is_reread = window->is_reread;
    chain.links_.push_back(link);
    if (chain.pays(layers)) {
      places[link.stage] = {place->first, chain.links_.size() - 1};
      return true;
    }
    chain.links_.pop_back();
    return false;
  };
  for (int i = static_cast<int>(stages.size()); i-- > 0;) {
    const Link link{.stage = i,
                    .maker = dynamic_cast<const RowMaker*>(layers[i].get()),
                    .bytes_per_pixel = traits[i].bytes_per_pixel};
    if (link.maker == nullptr || traits[i].alignment != Size{1, 1} || join(link)) continue;
    places[i] = {chains.size(), 0};
    chains.push_back({stages, link, threads});
  }
  std::erase_if(chains, [](const Chain& chain) { return chain.links_.size() == 1; });

  for (const Chain& chain : chains) {
    const std::vector<double> repeats = chain.repeats();
    const auto row_bytes = [&](const Link& link) {
      return link.bytes_per_pixel * static_cast<double>(stages[link.stage].shape.size[kX]);
    };
    double reread_bytes = 0;
    for (size_t i = 1; i < chain.links_.size(); ++i) {
      const Link& link = chain.links_[i];
      Traits& own = traits[link.stage];
      own.window_rows = link.window_rows;
      own.repeats = repeats[i];
      own.ns_per_step = 0;
      if (link.is_reread) reread_bytes += row_bytes(link) * static_cast<double>(link.window_rows);
    }
    if (reread_bytes > kLeastRows / 2.0 * row_bytes(chain.links_.front()))
      traits[chain.last_stage()].granule_rows = kLeastRows;
  }
  return chains;
}

std::vector<std::vector<Range>> Chain::pieces_of(Range columns) const {
  const auto columns_behind = [&](Range last) {
    std::vector<Range> ranges{last};
    for (const Link& link : links_ | std::views::drop(1))
      ranges.push_back(
          stage_of(links_[link.reader]).read(link.read, kX, ranges[link.reader]).range);
    return ranges;
  };
  const int64_t coarsest = std::ranges::min(columns_behind(columns), {}, &Range::size).size();
  std::vector<std::vector<Range>> pieces(std::min(
      round_up(ceil_div(coarsest, kUsualPiece), threads_), ceil_div(coarsest, kNarrowestPiece)));
  for (int64_t i = 0; i < std::ssize(pieces); ++i)
    pieces[i] = columns_behind(columns.piece(i, std::ssize(pieces)));
  return pieces;
}

std::vector<double> Chain::repeats() const {
  std::vector<double> repeats(links_.size());
  for (const auto& piece : pieces_of(stage_of(links_.front()).shape.extent(kX))) {
    for (size_t i = 0; i < links_.size(); ++i) {
      repeats[i] += static_cast<double>(piece[i].size()) /
                    static_cast<double>(stage_of(links_[i]).shape.size[kX]);
    }
  }
  return repeats;
}

bool Chain::pays(const Layers& layers) const {
  const auto pieces = pieces_of(stage_of(links_.front()).shape.extent(kX));
  double bytes = 0;
  for (size_t i = 0; i < links_.size(); ++i) {
    const Link& link = links_[i];
    bytes += static_cast<double>(layers[link.stage]->needs().weights) * sizeof(float) +
             link.bytes_per_pixel *
                 static_cast<double>(link.window_rows * pieces[pieces.size() / 2][i].size());
  }
  return std::ssize(pieces) >= threads_ && stage_of(links_.back()).shape.size[kX] > 1 &&
         bytes <= kMostBytes && std::ranges::max(repeats()) <= kMostRepeats;
}

int64_t Chain::lay_out(const Schedule& schedule) {
  pieces_ = pieces_of(schedule.area(last_stage())[kX]);
  floats_ = 0;
  for (size_t i = 0; i < links_.size(); ++i) {
    Link& link = links_[i];
    link.done_rows = 0;
    int64_t widest = 0;
    for (const auto& piece : pieces_) widest = std::max(widest, piece[i].size());
    link.ring_floats = link.window_rows * (widest | 1) *
                       static_cast<int64_t>(link.bytes_per_pixel / sizeof(float));
    const int64_t rings =
        link.is_reread ? std::ssize(pieces_) : std::min<int64_t>(std::ssize(pieces_), threads_);
    link.offset = std::exchange(floats_, floats_ + rings * link.ring_floats);
  }
  return floats_;
}

void Chain::list_rows(size_t link, Range rows) {
  for (int64_t y = std::max(rows.begin, links_[link].done_rows); y < rows.end; ++y) {
    for (size_t source = link + 1; source < links_.size(); ++source) {
      if (links_[source].reader == link)
        list_rows(source, stage_of(links_[link]).read(links_[source].read, kY, {y, y + 1}).range);
    }
    turns_.emplace_back(link, y);
    links_[link].done_rows = y + 1;
  }
}

void Chain::run(Range rows, Workspace& workspace, std::span<double> seconds) {
  turns_.clear();
  list_rows(0, rows);
  std::vector<std::atomic<double>> spent(seconds.empty() ? 0 : links_.size());
  const double start = spent.empty() ? 0 : now_seconds();
  workspace.team.for_each(std::ssize(pieces_), [&](int64_t piece, int index) {
    Worker& worker = workspace.workers[index];
    const std::vector<Range>& columns = pieces_[piece];
    for (size_t i = 1; i < links_.size(); ++i) {
      const Link& link = links_[i];
      // Rows that are read at once may as well be where the thread's last piece had them.
      const int64_t ring = link.is_reread || std::ssize(pieces_) <= threads_ ? piece : index;
      worker.rings[link.stage].data = memory_ + link.offset + ring * link.ring_floats;
      worker.rings[link.stage].columns = columns[i];
    }
    for (const auto& [link, y] : turns_) {
      const double before = spent.empty() ? 0 : now_seconds();
      links_[link].maker->make_row(y, columns[link], workspace, worker);
      if (!spent.empty()) spent[link] += now_seconds() - before;
    }
  });
  if (spent.empty()) return;
  const double scale = (now_seconds() - start) / std::accumulate(spent.begin(), spent.end(), 1e-12);
  for (size_t i = 1; i < links_.size(); ++i) {
    seconds[links_[i].stage] += spent[i] * scale;
    seconds[last_stage()] -= spent[i] * scale;
  }
}

}  // namespace flatout::stream::cpu
