#pragma once

#include "stream/cpu/layers/layer.h"

namespace flatout::stream::cpu {

using Layers = std::vector<std::unique_ptr<Layer>>;

// Light stages that each have one reader, and the stage that they all lead to. A thread takes a
// piece of columns through all of them, row by row, so that what lies between them stays in its
// cache. Each piece has small rings of its own, and repeats the columns that it shares.
class Chain {
 public:
  // Those that pay. Changes the traits of their stages. The stages and layers must outlive them.
  static std::vector<Chain> find(const Stages& stages, const Layers& layers,
                                 std::span<Traits> traits, int threads);

  int last_stage() const { return links_.front().stage; }

  // Begins a rectangle, and returns the floats that take_memory() needs for it.
  int64_t lay_out(const Schedule& schedule);
  // Returns the end of its part.
  float* take_memory(float* memory) { return (memory_ = memory) + floats_; }
  // Rows of the last stage, in order. If `seconds` has a place for each stage, moves the earlier
  // stages' shares of the time there from the last one's.
  void run(Range rows, Workspace& workspace, std::span<double> seconds);

 private:
  struct Link {
    int stage = 0;
    const RowMaker* maker = nullptr;
    size_t reader = 0;  // An earlier link, and which of its reads this is.
    size_t read = 0;
    int64_t window_rows = 0;
    bool is_reread = false;  // By later rows, and so perhaps in the next step.
    double bytes_per_pixel = 0;

    int64_t done_rows = 0;
    int64_t offset = 0;  // Of its rings, each of `ring_floats`.
    int64_t ring_floats = 0;
  };

  Chain(const Stages& stages, Link last, int threads)
      : stages_(&stages), links_{last}, threads_(threads) {}

  const Stage& stage_of(const Link& link) const { return (*stages_)[link.stage]; }
  // For each piece of the last stage's columns, those of each link.
  std::vector<std::vector<Range>> pieces_of(Range columns) const;
  // For each link, the columns that it makes, over those that it has.
  std::vector<double> repeats() const;
  bool pays(const Layers& layers) const;
  void list_rows(size_t link, Range rows);

  const Stages* stages_;
  std::vector<Link> links_;  // The last stage first, and each before its sources.
  int threads_;
  std::vector<std::vector<Range>> pieces_;
  float* memory_ = nullptr;
  int64_t floats_ = 0;
  std::vector<std::pair<size_t, int64_t>> turns_;  // Each link and row of the step, in order.
};

}  // namespace flatout::stream::cpu
