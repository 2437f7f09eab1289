#include "engines/tiles/runner.h"

namespace flatout::engines::tiles {

std::string describe_method(const graph::Network& network) {
  const auto& geometry = network.geometry();
  if (!geometry && network.declared_size() != Size{}) {
    return fmt::format("runs images of up to {} whole", format_size(network.declared_size()));
  }
  if (!geometry || !network.global_operators().empty()) {
    return "runs the image whole, if it fits in memory";
  }
  if (geometry->first_size_dependent) {
    return fmt::format("runs the image whole, if it fits in memory: {} depends on its size",
                       geometry->first_size_dependent->describe());
  }
  return "runs it in exact tiles";
}

std::unique_ptr<ImageRunner> make_runner(const ImageJob& job, const Engine& engine) {
  engine.load(job.target);
  if (job.grid && job.network.geometry()) return make_grid_runner(job, engine);
  return job.network.geometry() ? make_tiled_runner(job, engine) : make_opaque_runner(job, engine);
}

Error too_large_to_run_whole(std::string_view why, const Budget& budget,
                             std::optional<double> needed_bytes) {
  const std::string needs =
      needed_bytes ? fmt::format("about {} of", format_bytes(budget.limit_for(*needed_bytes)))
                   : "more";
  return Error("{}, so {} must run whole; that needs {} memory, and the limit is {} (--memory)",
               why, budget.image, needs, format_bytes(budget.limit_bytes));
}

void require_output(const Tensor& output, const graph::Layout& layout, const Shape& shape,
                    int64_t batch) {
  Dims expected = graph::dims_in(layout, shape);
  expected.front() *= batch;
  if (output.dims == expected && (batch == 1 || layout.starts_with('N'))) return;
  throw Error("the engine gave an output of {} where the graph implies {}",
              format_dims(output.dims), format_dims(expected));
}

}  // namespace flatout::engines::tiles
