#pragma once

#include <map>

#include "core/range.h"
#include "graph/model_file.h"

namespace flatout::measure {

// The shapes that --shape gives, by the input's index, and the sizes that it gives to named
// dimensions.
struct AskedShapes {
  std::map<size_t, Dims> inputs;
  std::map<std::string, int64_t> dimensions;
};

// Takes NAME=1x3x224x224 and the vendors' spellings: NAME:1x3x224x224, NAME[1,3,224,224], a shape
// for each input in turn, and DIMENSION:8. Throws UsageError.
AskedShapes parse_shapes(const std::vector<std::string>& texts, const graph::ModelFile& model);

// A built engine doesn't show its inputs, so they are those that `texts` name, with a free batch.
graph::ModelFile with_named_inputs(graph::ModelFile model, const std::vector<std::string>& texts);

// Throws UsageError, with the names that there are.
size_t input_named(std::string_view name, const graph::ModelFile& model);

// Where an input of two to four dimensions keeps the parts of an image.
struct ImageAxes {
  PerAxis<size_t> size{};
  std::optional<size_t> channels;
};
std::optional<ImageAxes> image_axes(const graph::InputSpec& input);

// The size of the work.
struct Shapes {
  std::vector<Dims> unit;                         // At the least batch that the model takes.
  std::vector<std::optional<size_t>> batch_axes;  // For each input.
  int64_t unit_batch = 1;
  int64_t asked_batch = 1;
  bool batch_is_fixed = true;
  std::vector<std::string> notes;  // Of sizes that were guessed, or forced on the file.

  bool has_batch() const { return !batch_axes.empty() && batch_axes[0]; }
  // Throws Error if the model can't have that batch.
  std::vector<Dims> at(int64_t batch) const;
};

// Settles every dimension: as asked, else by `image`, else by custom. Throws UsageError.
Shapes settle_shapes(const graph::ModelFile& model, AskedShapes asked, std::optional<Size> image);

}  // namespace flatout::measure
