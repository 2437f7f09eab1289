#pragma once

#include "graph/replacement.h"
#include "graph/view.h"

namespace flatout::graph {

// Moves what a node computes from views onto the images behind them. Exporters write group norm,
// and layer norm over a list of pixels, on reshaped tensors.
class ViewArithmetic {
 public:
  // `views` has an entry for each of the node's inputs: null unless it is one.
  ViewArithmetic(const Site& site, std::vector<const View*> views)
      : site_(site), views_(std::move(views)), nodes_(site.node()) {}

  // Nothing if the node can't be moved.
  std::optional<View> result();
  // What makes the image behind the result.
  const OnnxNodes& nodes() const { return nodes_.nodes(); }

  // For a view that has no rows or columns left: nodes that make it under its own name. Else none.
  static OnnxNodes as_tensor(const View& view, const std::string& name);

 private:
  using Digit = View::Digit;
  using Digits = View::Digits;

  std::optional<View> broadcast() const;
  std::optional<View> elementwise();
  std::optional<View> reduced(const View& view, const std::string& op, const Ints& axes,
                              bool keeps_dims);
  std::optional<View> instance_norm(const View& view);
  std::optional<View> along_last_axis(const View& view);
  std::optional<std::string> channel_constant(const View& view, const Constant& constant);
  std::string reduction(const std::string& op, const std::string& input, const Ints& axes);
  std::string planar(const View& view) {
    return nodes_.transposed(view.name_, view.layout_, "NCYX");
  }
  static View over(View view, std::string planar_image);

  const Site& site_;
  std::vector<const View*> views_;
  Replacement nodes_;
};

}  // namespace flatout::graph
