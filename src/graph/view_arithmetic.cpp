#include "graph/view_arithmetic.h"

#include <numeric>
#include <ranges>

namespace flatout::graph {
namespace {

bool is_among(const std::string& op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

}  // namespace

View ViewArithmetic::over(View view, std::string planar_image) {
  view.name_ = std::move(planar_image);
  view.layout_ = Layout("NCYX");
  return view;
}

std::optional<View> ViewArithmetic::result() {
  for (size_t i = 0; i < views_.size(); ++i) {
    if (views_[i] == nullptr
            ? site_.has(i) && !site_.is<Constant>(i)
            : std::ranges::count(views_[i]->dims_ | std::views::join, 0, &Digit::role) > 0)
      return std::nullopt;
  }
  const std::string& op = site_.op();
  if (is_among(op, {"Add",       "Sub",        "Mul",     "Div",  "Pow",  "Max",     "Min",
                    "Sqrt",      "Reciprocal", "Neg",     "Abs",  "Exp",  "Erf",     "Relu",
                    "LeakyRelu", "Gelu",       "Sigmoid", "Tanh", "Cast", "Identity"}))
    return elementwise();
  if (views_.front() == nullptr || std::ranges::count(views_, nullptr) + 1 != std::ssize(views_))
    return std::nullopt;
  const View& view = *views_.front();
  if (is_among(op, {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"})) {
    return reduced(view, op, site_.ints("axes", 1), site_.integer("keepdims", 1) != 0);
  }
  if (op == "InstanceNormalization") return instance_norm(view);
  return is_among(op, {"LayerNormalization", "Softmax", "MatMul"}) ? along_last_axis(view)
                                                                   : std::nullopt;
}

std::optional<View> ViewArithmetic::broadcast() const {
  View result = **std::ranges::find_if(views_, [](const View* view) { return view != nullptr; });
  for (const View* view : views_) {
    if (view == nullptr) continue;
    const auto [fewer, more] = std::minmax({view->shape_.channels, result.shape_.channels});
    if (view->dims_.size() != result.dims_.size() || (fewer != more && fewer != 1))
      return std::nullopt;
    for (size_t i = 0; i < result.dims_.size(); ++i) {
      if (result.dims_[i].empty()) result.dims_[i] = view->dims_[i];
      if (!view->dims_[i].empty() && view->dims_[i] != result.dims_[i]) return std::nullopt;
    }
    result.shape_ = {more, std::max(view->shape_.size, result.shape_.size)};
  }
  // A view against its own transpose has a digit twice.
  double elements = 1;
  for (const int64_t size : result.dims()) elements *= static_cast<double>(size);
  if (elements > result.shape_.pixels() * static_cast<double>(result.shape_.channels))
    return std::nullopt;
  return result;
}

std::optional<View> ViewArithmetic::elementwise() {
  const std::optional<View> joined = broadcast();
  if (!joined) return std::nullopt;
  const View& result = *joined;
  std::vector<std::string> inputs = site_.node().inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (views_[i] != nullptr) {
      inputs[i] = planar(*views_[i]);
    } else if (site_.constant(i).size() != 1 ||
               site_.constant(i).dims().size() > std::min<size_t>(4, result.dims_.size())) {
      const auto constant =
          site_.is_weight(i) ? channel_constant(result, site_.constant(i)) : std::nullopt;
      if (!constant) return std::nullopt;
      inputs[i] = *constant;
    }
  }
  return over(result, nodes_.add(site_.op(), inputs, site_.node().attributes));
}

std::optional<std::string> ViewArithmetic::channel_constant(const View& view,
                                                            const Constant& constant) {
  Ints dims = constant.dims();
  if (dims.size() > view.dims_.size()) return std::nullopt;
  dims.insert(dims.begin(), view.dims_.size() - dims.size(), 1);
  Ints indices(view.shape_.channels);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    if (dims[i] != view.dims()[i]) return std::nullopt;
    for (const Digit& digit : view.dims_[i]) {
      if (digit.role != 'C') return std::nullopt;
      for (int64_t c = 0; c < std::ssize(indices); ++c)
        indices[c] = indices[c] * digit.size + c / digit.stride % digit.size;
    }
  }
  return nodes_.constant(constant.picked({1, std::ssize(indices), 1, 1}, indices));
}

std::string ViewArithmetic::reduction(const std::string& op, const std::string& input,
                                      const Ints& axes) {
  if (site_.opset() < (op == "ReduceSum" ? 13 : 18))
    return nodes_.add(op, {input}, {{"axes", axes}});
  return nodes_.add(op, {input, nodes_.constant(Constant::list(axes))});
}

// All rows and columns or none, and runs of neighbouring channels. Each of a run gets its result.
std::optional<View> ViewArithmetic::reduced(const View& view, const std::string& op,
                                            const Ints& axes, bool keeps_dims) {
  View rest = view;
  rest.dims_.clear();
  Digits taken;
  for (int64_t axis = 0; axis < std::ssize(view.dims_); ++axis) {
    const Digits& digits = view.dims_[axis];
    const bool is_taken = std::ranges::any_of(
        axes, [&](int64_t given) { return site_.wrapped(given, std::ssize(view.dims_)) == axis; });
    if (is_taken) taken.insert(taken.end(), digits.begin(), digits.end());
    if (!is_taken || keeps_dims) rest.dims_.push_back(is_taken ? Digits{} : digits);
  }
  int64_t run = 1;
  int64_t reach = 1;
  for (const Digit& digit : taken) {
    run *= digit.role == 'C' ? digit.size : 1;
    reach += digit.role == 'C' ? (digit.size - 1) * digit.stride : 0;
  }
  const int64_t channels = view.shape_.channels;
  const bool takes_pixels = std::ranges::any_of(taken, is_spatial, &Digit::role);
  const bool is_linear = op == "ReduceMean" || op == "ReduceSum";
  if (axes.empty() || run != reach || (run > 1 && run < channels && !is_linear) ||
      channels * run > kMaxElements / 16 ||
      (takes_pixels &&
       std::ranges::any_of(rest.dims_ | std::views::join, is_spatial, &Digit::role)))
    return std::nullopt;

  std::string image = planar(view);
  if (takes_pixels) {
    image = reduction(op, image, {2, 3});
    rest.shape_.size = {1, 1};
  }
  if (run == channels) {
    rest.shape_.channels = 1;
    return over(rest, reduction(op, image, {1}));
  }
  if (run == 1) return over(rest, image);
  const std::vector weights(channels * run, op == "ReduceSum" ? 1 : 1 / static_cast<float>(run));
  return over(rest, nodes_.add("Conv", {image, nodes_.constant({{channels, run, 1, 1}, weights})},
                               {{"group", channels / run}}));
}

std::optional<View> ViewArithmetic::instance_norm(const View& view) {
  if (view.dims_.size() < 3) return std::nullopt;
  Ints axes(view.dims_.size() - 2);
  std::ranges::iota(axes, 2);
  const std::optional<View> mean = reduced(view, "ReduceMean", axes, true);
  if (!mean) return std::nullopt;
  const std::string centred = nodes_.add("Sub", {planar(view), mean->name_});
  const View variance =
      reduced(over(view, nodes_.add("Mul", {centred, centred})), "ReduceMean", axes, true).value();
  const std::string epsilon = nodes_.constant({{}, std::vector{site_.attribute("epsilon", 1e-5F)}});
  std::string image = nodes_.add(
      "Div", {centred, nodes_.add("Sqrt", {nodes_.add("Add", {variance.name_, epsilon})})});
  for (const size_t input : {1, 2}) {
    Ints dims(view.dims_.size() - 1, 1);
    dims.front() = site_.constant(input).size();
    const auto constant = channel_constant(view, site_.constant(input).reshaped(dims));
    if (!constant) return std::nullopt;
    image = nodes_.add(input == 1 ? "Mul" : "Add", {image, *constant});
  }
  return over(view, image);
}

std::optional<View> ViewArithmetic::along_last_axis(const View& view) {
  const int64_t rank = std::ssize(view.dims_);
  const int64_t usual_axis = site_.op() == "Softmax" && site_.opset() < 13 ? 1 : -1;
  if (rank < 2 || view.dims_.back() != Digits{{'C', view.shape_.channels, 1}} ||
      site_.wrapped(site_.integer("axis", usual_axis), rank) != rank - 1)
    return std::nullopt;
  View result = view;
  auto attributes = site_.node().attributes;
  if (site_.op() == "MatMul") {
    const Ints& matrix = site_.constant(1).dims();
    if (matrix.size() != 2 || matrix[1] < 1) return std::nullopt;
    result.shape_.channels = matrix[1];
    result.dims_.back().assign(matrix[1] > 1 ? 1 : 0, {'C', matrix[1], 1});
  } else {
    attributes.insert_or_assign("axis", int64_t{3});
  }
  std::vector<std::string> inputs = site_.node().inputs;
  inputs.front() = nodes_.transposed(view.name_, view.layout_, "NYXC");
  return over(result,
              nodes_.transposed(nodes_.add(site_.op(), inputs, attributes), "NYXC", "NCYX"));
}

OnnxNodes ViewArithmetic::as_tensor(const View& view, const std::string& name) {
  Ints picks{0};
  for (const Digit& digit : view.dims_ | std::views::join) {
    if (digit.role != 'C') return {};
    picks = View::with_digit(picks, digit.size, digit.stride);
  }
  if (view.shape_.size != Size{1, 1}) return {};
  Replacement nodes(name, name + "/tensor");
  nodes.add("Reshape", {nodes.picked(view.name_, view.layout_, picks),
                        nodes.constant(Constant::list(view.dims()))});
  OnnxNodes made = nodes.finish();
  made.back().outputs = {name};
  return made;
}

}  // namespace flatout::graph
