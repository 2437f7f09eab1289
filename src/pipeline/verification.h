#pragma once

#include "engines/image_runner.h"
#include "pipeline/feed.h"

namespace flatout::pipeline {

// Keeps a few regions of a result as it is written, to compare them with ONNX Runtime's: the
// corners, the middle, and places where the plan's rectangles meet.
class Verification : public PixelSink {
 public:
  explicit Verification(const engines::ImagePlan& plan);

  void await(int64_t /*row_end*/) override {}
  void write(int64_t y, Range columns, Samples from) override;
  void finished(Rect /*area*/) override {}

  // `job` is that of the result, and reads `feed`, which is rewound. Gives the record the error, or
  // a note on why there is none.
  void compare(engines::ImageJob job, Feed& feed, records::RunRecord& record);

 private:
  engines::ImagePlan plan_;
  std::vector<Rect> regions_;  // From the top.
  std::vector<Tensor> values_;
};

}  // namespace flatout::pipeline
