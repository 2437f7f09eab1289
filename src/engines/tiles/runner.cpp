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
  try {
    return job.network.geometry() ? make_tiled_runner(job, engine)
                                  : make_opaque_runner(job, engine);
  } catch (const CannotRunWhole&) {
    if (!job.extras.may_approximate && !job.extras.halo_px) throw;
  }
  return make_window_runner(job, engine);
}

CannotRunWhole too_large_to_run_whole(std::string_view why, const Budget& budget,
                                      std::optional<double> needed_bytes) {
  const std::string needs =
      needed_bytes ? fmt::format("about {} of", format_bytes(budget.limit_for(*needed_bytes)))
                   : "more";
  return CannotRunWhole(
      fmt::format("{}, so {} must run whole; that needs {} memory, and the limit is {} (--memory)",
                  why, budget.image, needs, format_bytes(budget.limit_bytes)));
}

Scaled scale_of(const Dims& output, Size input, const graph::Layout& input_layout) {
  for (const graph::Layout& layout :
       {input_layout, {"NCYX"}, {"NYXC"}, {"NYX"}, {"CYX"}, {"YXC"}, {"YX"}}) {
    if (layout.size() != output.size() || (layout[0] == 'N' && output[0] != 1)) continue;
    const Size made{output[layout.find('Y')], output[layout.find('X')]};
    const int64_t times = std::max<int64_t>(1, made[kY] / input[kY]);
    const int64_t over = std::max<int64_t>(1, input[kY] / std::max<int64_t>(1, made[kY]));
    if (over > 32 ||
        Size{made[kY] * over, made[kX] * over} != Size{input[kY] * times, input[kX] * times})
      continue;
    return {layout, contains(layout, "C") ? output[layout.find('C')] : 1, times, over};
  }
  throw Error("its output, {}, is not the input at some scale", format_dims(output));
}

std::set<Size> sizes_to_try(Size declared, Size least) {
  std::set<Size> sizes;
  for (const int64_t unit : {1, 2, 4, 7, 8, 16, 32, 64, 128, 256}) {
    Size size = declared;
    for (const Axis axis : kAxes) {
      if (size[axis] == 0) size[axis] = round_up(least[axis], unit);
    }
    sizes.insert(size);
  }
  return sizes;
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
