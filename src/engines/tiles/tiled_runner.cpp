#include <fmt/format.h>

#include "engines/tensor_pixels.h"
#include "engines/tiles/image_session.h"
#include "engines/tiles/runner.h"
#include "graph/tiling.h"

namespace flatout::engines::tiles {
namespace {

using graph::Tiling;

// The slack that an engine might get by with. Under this, trying is a waste of the user's time.
constexpr double kLeastSlack = 0.5;

class TiledRunner : public ImageRunner {
 public:
  TiledRunner(const ImageJob& job, const Engine& engine) : tiling_(job.network, job.image) {
    const Shape result = tiling_.frame().result();
    budget_ = job.budget(result);
    budget_.bytes -= ImageSession::overhead_bytes(job.network, job.target);
    Size kept = result.size;
    if (tiling_.obstacle()) {
      const bool has_way_out = job.extras.may_approximate || job.extras.halo_px;
      if (tiling_.memory_bytes(kept, has_way_out ? Tiling::kUsualSlack : kLeastSlack, budget_) >
          budget_.bytes)
        refuse_whole();
    } else {
      kept = result_tile(job).value_or(tiling_.best_size(Tiling::kUsualSlack, budget_));
      for (const Axis axis : kAxes) kept[axis] = std::min(kept[axis], result.size[axis]);
      budget_.require(tiling_.memory_bytes(kept, 1, budget_), "tiling");
    }
    plan_ = {result, kept, tiling_.work_factor(kept), kept == result.size ? "whole" : "tiled",
             job.network.output_type()};
    session_.emplace(job, engine, budget_.bytes - tiling_.memory_bytes(kept, 0, budget_),
                     budget_.limit_bytes);
  }

  const ImagePlan& plan() const override { return plan_; }
  std::optional<records::Placement> placement() const override {
    return session_.value().placement();
  }
  int64_t first_row_needed(int64_t result_row) const override {
    return tiling_.first_row_needed(result_row);
  }

  void run_area(Rect whole, PixelSink& sink) override {
    for_each_rectangle(whole, plan_.rectangle, [&](Rect area) {
      run_or_split(area, sink);
      sink.finished(area);
    });
  }

 private:
  void run_or_split(Rect area, PixelSink& sink) {
    try {
      run_tile(area, sink);
    } catch (const OutOfMemory&) {
      if (tiling_.obstacle()) refuse_whole();
      const Axis longer = area[kY].size() > area[kX].size() ? kY : kX;
      if (area[longer].size() < 32) {
        throw Error("its smallest tile needs more memory than the limit of {} (--memory)",
                    format_bytes(budget_.limit_bytes));
      }
      for (const int half : {0, 1}) {
        Rect part = area;
        part[longer] = area[longer].piece(half, 2);
        run_or_split(part, sink);
      }
    }
  }

  void run_tile(Rect area, PixelSink& sink) {
    const Tiling::Tile tile = tiling_.tile_for(area);
    const Tensor output = session_.value().run(tile.input);
    const graph::Layout& layout = tiling_.frame().graph.output_layout;
    require_output(output, layout, tile.output, 1);
    TensorPixels(output, layout).write_to(sink, tile.origin, area);
  }

  [[noreturn]] void refuse_whole() const {
    const double usual =
        tiling_.memory_bytes(tiling_.frame().result().size, Tiling::kUsualSlack, budget_);
    throw too_large_to_run_whole(tiling_.obstacle().value(), budget_,
                                 usual > budget_.bytes ? std::optional(usual) : std::nullopt);
  }

  Tiling tiling_;
  Budget budget_;
  ImagePlan plan_;
  std::optional<ImageSession> session_;
};

}  // namespace

std::unique_ptr<ImageRunner> make_tiled_runner(const ImageJob& job, const Engine& engine) {
  return std::make_unique<TiledRunner>(job, engine);
}

}  // namespace flatout::engines::tiles
