#include "engines/tensor_pixels.h"
#include "engines/tiles/image_session.h"
#include "engines/tiles/runner.h"
#include "graph/grid.h"

namespace flatout::engines::tiles {
namespace {

class GridRunner : public ImageRunner {
 public:
  GridRunner(const ImageJob& job, const Engine& engine)
      : source_(job.source),
        tiling_(job.network, job.image),
        grid_(tiling_, job.grid.value().tile) {
    if (grid_.obstacle()) throw Error("the plan's tile {}", *grid_.obstacle());
    batch_ = std::min(job.grid->batch, tiles());
    const Shape result = tiling_.frame().result();
    const double pixels = Shape{1, grid_.tile()}.pixels() * static_cast<double>(batch_);
    Budget budget = job.budget(result);
    const double rows_bytes = file_rows_bytes(tiling_, grid_, batch_, budget);
    budget.bytes -= ImageSession::overhead_bytes(job.network, job.target) + rows_bytes;
    budget.require(pixels * tiling_.bytes_per_pixel(1), "the plan's tiling of");
    const Size kept{grid_.span(kY, 0).kept.size(), grid_.span(kX, 0).kept.size()};
    plan_ = {result, kept,
             pixels * static_cast<double>(ceil_div(tiles(), batch_)) /
                 tiling_.frame().graph.input().pixels(),
             tiles() == 1 ? "whole" : "tiled", job.network.output_type()};
    session_.emplace(job, engine, budget.bytes - pixels * tiling_.bytes_per_pixel(0),
                     budget.limit_bytes, ImageJob::Grid{grid_.tile(), batch_});
  }

  const ImagePlan& plan() const override { return plan_; }
  std::optional<records::Placement> placement() const override {
    return session_.value().placement();
  }

  int64_t first_row_needed(int64_t result_row) const override {
    int64_t row = 0;
    while (row + 1 < grid_.count()[kY] && grid_.span(kY, row).kept.end <= result_row) ++row;
    return grid_.span(kY, row).input.begin;
  }

  // A plan names one target, so this is always the whole.
  void run_area(Rect /*whole*/, PixelSink& sink) override {
    for (const Range batch : cut({0, tiles()}, batch_)) {
      std::vector<Size> origins;
      for (int64_t tile = batch.begin; tile < batch.end; ++tile) {
        const auto [down, across] = spans(tile);
        origins.push_back({down.input.begin, across.input.begin});
      }
      const Tensor output = session_.value().run(source_, origins, grid_.tile());
      const graph::Layout& layout = tiling_.frame().graph.output_layout;
      require_output(output, layout, grid_.output(), batch_);
      for (int64_t tile = batch.begin; tile < batch.end; ++tile) {
        const auto [down, across] = spans(tile);
        const Rect kept{down.kept, across.kept};
        if (down.kept.empty() || across.kept.empty()) continue;
        TensorPixels(output, layout, tile - batch.begin)
            .write_to(sink, {down.output_start, across.output_start}, kept);
        sink.finished(kept);
      }
    }
  }

 private:
  int64_t tiles() const { return grid_.count()[kY] * grid_.count()[kX]; }
  std::pair<graph::Grid::Span, graph::Grid::Span> spans(int64_t tile) const {
    return {grid_.span(kY, tile / grid_.count()[kX]), grid_.span(kX, tile % grid_.count()[kX])};
  }

  PixelSource& source_;
  graph::Tiling tiling_;
  graph::Grid grid_;
  int64_t batch_ = 1;
  ImagePlan plan_;
  std::optional<ImageSession> session_;
};

}  // namespace

double file_rows_bytes(const graph::Tiling& tiling, const graph::Grid& grid, int64_t batch,
                       const Budget& budget) {
  // A batch may reach into the next rows of tiles.
  const int64_t further_rows = ceil_div(batch - 1, grid.count()[kX]);
  return budget.file_rows_bytes(std::min(grid.tile()[kY] + further_rows * grid.stride()[kY],
                                         tiling.frame().graph.input().size[kY]),
                                tiling.geometry(kY).scaled(grid.tile()[kY]));
}

std::unique_ptr<ImageRunner> make_grid_runner(const ImageJob& job, const Engine& engine) {
  return std::make_unique<GridRunner>(job, engine);
}

}  // namespace flatout::engines::tiles
