#pragma once

#include <atomic>

#include "pipeline/input_rows.h"
#include "pipeline/samples.h"

namespace flatout::pipeline {

// Collects the engine's pixels, and encodes each row as soon as it is whole.
class OutputRows : public PixelSink {
 public:
  // Called from finished(), with the area and the number of rows that are whole by then.
  using OnFinished = std::function<void(Rect area, int64_t whole_rows)>;

  // The references must outlive this. `input` gives the alpha that goes round the model.
  OutputRows(const OutputFile& file, image::Format format, image::ImageInfo info,
             const Bands& bands, InputRows& input, const std::stop_token& stop,
             OnFinished on_finished);

  void await(int64_t row_end) override;
  void write(int64_t y, Range columns, Samples from) override;
  void finished(Rect area) override;

  // Returns when the file holds everything. Throws Error.
  void close();
  Losses losses() const { return {clipped_, not_finite_}; }
  // The position in the input that a position in the output lies in.
  int64_t input_position(Axis axis, int64_t at) const {
    return (2 * at + 1) * input_.info().size[axis] / (2 * info_.size[axis]);
  }

 private:
  const std::byte* next_row();

  image::ImageInfo info_;
  const Bands& bands_;
  InputRows& input_;
  OnFinished on_finished_;
  Strips strips_;
  int64_t whole_end_ = 0;
  int64_t encoded_end_ = 0;
  int64_t most_unfinished_rows_ = 0;
  bool is_closed_ = false;
  std::atomic<int64_t> clipped_{0};
  std::atomic<int64_t> not_finite_{0};
  CodecThread thread_;
};

}  // namespace flatout::pipeline
