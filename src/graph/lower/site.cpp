#include "graph/lower/site.h"

#include "core/units.h"

namespace flatout::graph {

Site::Site(Lowering& lowering, const OnnxNode& node) : lowering_(lowering), node_(node) {
  const Constants& weights = lowering.model_.weights;
  for (const std::string& name : node.inputs) {
    std::optional<Value>& input = inputs_.emplace_back();
    if (const Value* made = lowering.find(name)) {
      input = *made;
    } else if (const auto weight = weights.find(name); weight != weights.end()) {
      input = weight->second;
    } else if (!name.empty()) {
      give_up(fmt::format("reads '{}', whose value can't be worked out", name));
    }
  }
}

void Site::give_up(std::string_view why) const {
  throw Unanalysable("{} {}", node_.origin.describe(), why);
}

void Site::reject_size(std::string_view why) const {
  throw SizeRejected("{} {}", node_.origin.describe(), why);
}

Ints Site::ints(std::string_view name, size_t input) const {
  return has(input) ? constant(input).integers() : attribute(name, Ints{});
}

std::vector<float> Site::reals(std::string_view name, size_t input) const {
  return has(input) ? *constant(input).reals() : attribute(name, std::vector<float>{});
}

float Site::real(std::string_view name, size_t input, float otherwise) const {
  if (!has(input)) return attribute(name, otherwise);
  require(constant(input).size() == 1);
  return constant(input).real(0);
}

int64_t Site::wrapped(int64_t position, int64_t count) const {
  require(-count <= position && position < count);
  return position < 0 ? position + count : position;
}

bool Site::reads_pixels() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (is<Image>(i) && !is_global(image(i))) return true;
  }
  return false;
}

const Value& Site::value(size_t input) const {
  require(has(input), "lacks an input");
  return inputs_[input].value();
}

const Constant& Site::constant(size_t input) const {
  const auto* constant = std::get_if<Constant>(&value(input));
  if (constant == nullptr) give_up("takes a parameter that depends on the pixels");
  return *constant;
}

const Image& Site::image(size_t input) const {
  const auto* image = std::get_if<Image>(&value(input));
  if (image == nullptr) give_up("combines the image with something that isn't one");
  return *image;
}

size_t Site::first_image() const {
  size_t input = 0;
  while (!is<Image>(input)) ++input;
  return input;
}

const Image& Site::planar_image() const {
  require(image().layout == "NCYX", "works across other axes than rows and columns");
  return image();
}

Image Site::emit(Op op, const std::vector<Image>& inputs, const Shape& shape) {
  Node node{std::move(op), {}, shape, node_.origin};
  const Image& first = inputs.front();
  for (const Image& input : inputs) {
    require(input.layout == first.layout, "combines images whose axes are in different orders");
    // Broadcasting a single row or column would make a wrong size look like a right one.
    if (this->shape(input).size != this->shape(first).size) {
      reject_size(fmt::format("joins sizes {} and {}", format_size(this->shape(first).size),
                              format_size(this->shape(input).size)));
    }
    node.inputs.push_back(input.node);
  }
  require(shape.channels >= 1 && shape.channels <= kMaxAttribute, "has too few or many channels");
  require(shape.channels == 1 || first.layout.contains('C'));
  for (const int64_t size : shape.size) {
    if (size < 1) reject_size("needs a larger input");
    require(size < int64_t{1} << 40, "makes too large an image");
  }
  node.is_global = shape.size == Size{1, 1} && std::ranges::all_of(inputs, [&](const Image& input) {
                     return is_global(input);
                   });
  lowering_.nodes_.push_back(std::move(node));
  return {static_cast<int>(lowering_.nodes_.size()) - 1, first.layout};
}

Image Site::emit_global(Op op, const std::optional<Image>& input, int64_t channels) {
  require(channels >= 1 && channels <= kMaxAttribute, "has too few or many channels");
  lowering_.nodes_.push_back({std::move(op), {}, {channels, {1, 1}}, node_.origin, true});
  if (input) lowering_.nodes_.back().inputs = {input->node};
  return {static_cast<int>(lowering_.nodes_.size()) - 1, "NCYX"};
}

void Site::set_output(size_t output, Value value) {
  if (output >= node_.outputs.size() || node_.outputs[output].empty()) return;
  lowering_.define(node_.outputs[output], std::move(value));
}

}  // namespace flatout::graph
