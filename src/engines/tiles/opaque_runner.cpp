#include "engines/tensor_pixels.h"
#include "engines/tiles/image_session.h"
#include "engines/tiles/runner.h"

namespace flatout::engines::tiles {
namespace {

class OpaqueRunner : public ImageRunner {
 public:
  OpaqueRunner(const ImageJob& job, const Engine& engine) {
    const graph::Network& network = job.network;
    const std::set<Size> sizes = sizes_to_try(network.declared_size(), job.image);
    if ((*sizes.begin())[kY] < job.image[kY] || (*sizes.begin())[kX] < job.image[kX]) {
      throw CannotRunWhole(fmt::format(
          "{}, so the model runs only at its own size, {}, and the image is {}; export it with "
          "free sizes",
          network.obstacle(), format_size(network.declared_size()), format_size(job.image)));
    }
    const Shape largest{network.input_channels(), *sizes.rbegin()};
    Budget budget = job.budget({network.input_channels(), job.image});
    // The output's rows are let go as they are made, so only the input's count.
    budget.bytes -= ImageSession::overhead_bytes(network, job.target) +
                    budget.file_rows_bytes(job.image[kY], 0) +
                    largest.pixels() * static_cast<double>(largest.channels) * sizeof(float);
    try {
      if (budget.bytes <= 0) throw OutOfMemory("no room");
      session_.emplace(job, engine, budget.bytes, budget.limit_bytes);
      run_first_accepted(job, sizes);
      if (network.has_baked_size() && network.declared_size() == Size{}) {
        require_output_to_follow(job);
      }
    } catch (const OutOfMemory&) {
      throw too_large_to_run_whole(network.obstacle(), budget);
    }
  }

  const ImagePlan& plan() const override { return plan_; }
  std::optional<records::Placement> placement() const override {
    return session_.value().placement();
  }
  int64_t first_row_needed(int64_t /*result_row*/) const override { return INT64_MAX; }

  void run_area(Rect whole, PixelSink& sink) override {
    for_each_rectangle(whole, {16, plan_.result.size[kX]}, [&](Rect area) {
      TensorPixels(output_, layout_).write_to(sink, {}, area);
      sink.finished(area);
    });
  }

 private:
  void run_first_accepted(const ImageJob& job, const std::set<Size>& sizes) {
    const graph::Network& network = job.network;
    // So that a fault in the image is not taken for one of the model.
    job.source.await(job.image[kY]);
    std::string first_failure;
    for (const Size size : sizes) {
      try {
        output_ = {};
        output_ = run_at(size);
        input_size_ = size;
        const Scaled scaled = scale_of(output_.dims, size, network.input_layout());
        layout_ = scaled.layout;
        const Shape result = scaled.result(job.image);
        plan_ = {result, result.size, 1, "whole", session_.value().output_type()};
        return;
      } catch (const OutOfMemory&) {
        throw;
      } catch (const Cancelled&) {
        throw;
      } catch (const Error& error) {
        if (first_failure.empty()) first_failure = error.what();
      }
    }
    throw Error("{}, and the model does not run at {} or a size near it: {}", network.obstacle(),
                format_size(job.image), first_failure);
  }

  // With a size baked in, this image's result may have had a likely scale by accident.
  void require_output_to_follow(const ImageJob& job) {
    const graph::Network& network = job.network;
    const Size other{input_size_[kY] == 256 ? 512 : 256, input_size_[kX] == 256 ? 512 : 256};
    // The next call overwrites it.
    output_ = output_.clone();
    Dims expected = output_.dims;
    for (const Axis axis : kAxes) {
      int64_t& dim = expected[layout_.find(axis == kY ? 'Y' : 'X')];
      dim = dim * other[axis] / input_size_[axis];
    }
    try {
      if (run_at(other).dims == expected) return;
    } catch (const Error&) {
      if (job.stop.stop_requested()) throw;
    }
    throw Error(
        "{}, though the input's size is free; export it with that size fixed, or with scale "
        "factors",
        network.obstacle());
  }

  Tensor run_at(Size size) {
    return session_.value().run({Range{0, size[kY]}, Range{0, size[kX]}});
  }

  std::optional<ImageSession> session_;
  Size input_size_{};
  Tensor output_;
  graph::Layout layout_;
  ImagePlan plan_;
};

}  // namespace

std::unique_ptr<ImageRunner> make_opaque_runner(const ImageJob& job, const Engine& engine) {
  return std::make_unique<OpaqueRunner>(job, engine);
}

}  // namespace flatout::engines::tiles
