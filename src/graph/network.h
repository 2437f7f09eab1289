#pragma once

#include <optional>
#include <string>

#include "graph/geometry.h"
#include "graph/lower/lowering.h"
#include "graph/model_file.h"

namespace flatout::graph {

// An image placed in the smallest input that the network accepts. Around it its edge is repeated.
struct Frame {
  Graph graph;
  Size image_offset{};  // Where the image starts in the graph's input.
  Rect wanted{};        // The part of the graph's result that is the image's.

  Shape result() const { return {graph.output().channels, {wanted[kY].size(), wanted[kX].size()}}; }
};

// How the first input holds its images. Throws Error unless it has four dimensions.
Layout layout_of(const OnnxModel& model);

// A model that turns one image into another, with all that its graph says about that.
class Network {
 public:
  // `channels` is tried first if the model leaves its channel count open. Throws Error, without
  // the file's name, if the model is not from one image to one image.
  explicit Network(OnnxModel model, int64_t channels = 3);

  // For a file that isn't ONNX, which then has no geometry. `output` is the position of the wanted
  // one.
  Network(ModelFile file, size_t output, int64_t channels);

  // Set if the model isn't ONNX; model() then has only its input and output.
  const std::optional<ModelFile>& file() const { return file_; }
  ElementType input_type() const;
  // As declared, which only ONNX files do.
  ElementType output_type() const;
  int64_t input_channels() const { return input_.channels; }
  const Layout& input_layout() const { return layout_; }
  // What the file says; 0 where the size is free.
  const Size& declared_size() const { return declared_; }
  const std::vector<Origin>& global_operators() const { return global_operators_; }

  // Missing if the graph can't be followed; obstacle() then says why.
  const std::optional<Geometry>& geometry() const { return geometry_; }
  const std::string& obstacle() const { return obstacle_; }
  bool has_baked_size() const { return has_baked_size_; }

  // These need a geometry. `lower` gives nothing if the graph doesn't accept the size.
  std::optional<Graph> lower(Size size) const;
  Frame frame(Size image) const;

  // Any baked sizes that could be freed are.
  const OnnxModel& model() const { return model_; }
  // That model as a file, for one image of any size.
  std::string serialize() const {
    return serialize_with_sizes(model_, dims_in(layout_, {input_.channels, {-1, -1}}));
  }

 private:
  void take_input(int64_t channels);
  void analyse(const OnnxModel& original);
  Geometry finest_geometry(int64_t growth_px) const;
  Geometry measure(int64_t growth_px) const;
  Lowering follow(Size size) const;
  std::optional<Graph> lower_along(Axis axis, int64_t input_size) const;

  std::optional<ModelFile> file_;
  OnnxModel model_;
  Layout layout_;
  Size declared_{};
  Shape input_;  // At a size that the graph accepts.
  std::vector<Origin> global_operators_;
  std::optional<Geometry> geometry_;
  std::string obstacle_;
  bool has_baked_size_ = false;
  bool assumes_ratios_ = false;
};

}  // namespace flatout::graph
