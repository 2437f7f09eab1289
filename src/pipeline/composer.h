#pragma once

#include "core/spill.h"
#include "pipeline/feed.h"
#include "pipeline/output_rows.h"

namespace flatout::pipeline {

// Turns a model's channels into the output's bands, with what has gone round the model: alpha,
// colour beside luma, and missing data. Rounds before the last wait in a spill.
class Composer : public PixelSink {
 public:
  // The references must outlive this.
  Composer(Feed& feed, const Bands::Made& made, OutputRows& output,
           const std::filesystem::path& spill_folder);

  void await(int64_t row_end) override;
  void write(int64_t y, Range columns, Samples from) override;
  void finished(Rect area) override;
  std::optional<Coding> coding() const override;
  std::byte* coded_row(int64_t y) override { return output_.row(y); }
  void add_losses(const Losses& losses) override { output_.add_losses(losses); }

  // The first row of the input that it needs itself, from `result_row` down.
  int64_t first_row_needed(int64_t result_row) const;
  // The most memory that its spill takes.
  static constexpr int64_t kMostHeldBytes = 8 * kMegabyte;

 private:
  using Buffer = std::vector<float>;

  bool is_last_round() const { return feed_.round + 1 == bands_.rounds(); }
  bool reads_input() const;
  // The position in the input that a position in the output lies in.
  int64_t input_position(Axis axis, int64_t at) const;
  int64_t spill_offset(int64_t band, int64_t y, int64_t x) const;

  // They may point into `buffer`.
  std::vector<Values> round_bands(int64_t y, Range columns, Samples from, Buffer& buffer) const;
  void add_colour(int64_t y, Range columns, const Values& luma, Buffer& buffer) const;
  Buffer nearest(int64_t y, Range columns, int64_t band) const;
  std::vector<bool> missing(int64_t y, Range columns, int64_t band) const;

  Feed& feed_;
  const Bands& bands_;
  const InputRows& input_;
  Bands::Made made_;
  OutputRows& output_;
  std::optional<Spill> earlier_;  // [band][row][column]
};

}  // namespace flatout::pipeline
