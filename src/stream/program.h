#pragma once

#include "stream/backend.h"
#include "stream/passes.h"
#include "stream/planner.h"
#include "stream/preparation.h"

namespace flatout::stream {

// One framed network, planned and ready for images of its size: the passes that gather its
// statistics, if it has any, and the one that streams the result.
class Program {
 public:
  struct Setting {
    std::shared_ptr<Backend> backend;
    Budget budget;
    std::optional<Size> rectangle;  // Of the result.
    std::filesystem::path spill_folder;
    Caution caution = Caution::kUsual;
  };
  // Called often with the share of the work that is done. It may throw.
  using OnProgress = std::function<void(double)>;

  struct Pass {
    std::unique_ptr<Executor> executor;
    Size image_offset{};
    Rect wanted{};
    Plan plan;
  };

  Program(graph::Frame frame, Setting setting);

  const graph::Frame& frame() const { return frame_; }
  Backend& backend() const { return *setting_.backend; }
  const std::vector<Pass>& passes() const { return passes_; }
  // Throws Error if even the smallest plan is over the budget.
  void require_fit() const { setting_.budget.require(memory_bytes_, "streaming"); }
  int64_t disk_bytes() const { return is_on_disk_ ? stored_bytes_ : 0; }
  double rough_seconds() const;
  double gathering_share() const;
  double work_factor() const;

  // Once for each image, before its result. Leaves `source` rewound. Throws Error.
  void gather(PixelSource& source, const OnProgress& on_progress);
  void run(Rect area, PixelSource& source, PixelSink& sink);
  // The first row of the image that the result still depends on from `result_row` down.
  int64_t first_row_needed(int64_t result_row) const;

 private:
  void plan();
  void plan_passes(const Passes& cut, Weights weights);
  void run(Pass& pass, Rect area, PixelSource& source, PixelSink& sink);
  bool has_found_flatness(const Pass& pass) const;
  double ns_before(size_t pass) const;

  graph::Frame frame_;
  Setting setting_;
  std::vector<Pass> passes_;
  Store store_;
  int64_t stored_bytes_ = 0;
  bool is_on_disk_ = false;
  double memory_bytes_ = 0;
};

}  // namespace flatout::stream
