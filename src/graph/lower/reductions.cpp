// Rules for operators that look along whole axes: local over channels, global over the image.

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

constexpr std::array kSummaries{"GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"};
constexpr std::array kNormalisations{"InstanceNormalization", "GroupNormalization",
                                     "MeanVarianceNormalization", "DynamicQuantizeLinear"};

using enum Function;
using Kind = Statistic::Kind;

Value summarise(Site& site) {
  site.mark_global();
  return Summary{};
}

Image emit_statistic(Site& site, const Image& image, Kind kind) {
  return site.emit_global(Statistic{kind}, image, site.shape(image).channels);
}

Image squared(Site& site, const Image& image) {
  return emit_with_image(site, image, kMultiply, image);
}

// The mean of (x - centre) squared, which needn't wait for a pass of its own.
Image mean_square_about(Site& site, const Image& x, const Image& centre) {
  const Image offset =
      emit_with_image(site, emit_statistic(site, x, Kind::kMean), kSubtract, centre);
  const Image variance = emit_statistic(site, x, Kind::kVariance);
  return emit_with_image(site, variance, kAdd, squared(site, offset));
}

Image emit_mean(Site& site, const Image& image) {
  const auto operands = [&](int node, Function function) {
    const auto* pointwise = std::get_if<Pointwise>(&site.nodes()[node].op);
    return pointwise != nullptr && pointwise->function == function ? site.nodes()[node].inputs
                                                                   : std::vector<int>{};
  };
  const std::vector<int> factors = operands(image.node, kMultiply);
  if (factors.size() == 2 && factors[0] == factors[1]) {
    const std::vector<int> terms = operands(factors[0], kSubtract);
    if (terms.size() == 2 && is_spread(site.nodes(), terms[1])) {
      return mean_square_about(site, {terms[0], image.layout},
                               {site.nodes()[terms[1]].inputs.front(), "NCYX"});
    }
  }
  return emit_statistic(site, image, Kind::kMean);
}

Value pool_globally(Site& site) {
  const Image& image = site.planar_image();
  site.mark_global();
  return site.op() == "GlobalMaxPool" ? emit_statistic(site, image, Kind::kMax)
                                      : emit_mean(site, image);
}

// Each channel becomes the mean of its group.
Image group_means(Site& site, const Image& image, int64_t groups) {
  const Shape shape = site.shape(image);
  const int64_t size = shape.channels / groups;
  if (size == 1) return image;
  site.require(shape.channels * size <= kMaxElements / 16, "is too large");
  const auto weights =
      std::make_shared<std::vector<float>>(shape.channels * size, 1 / static_cast<float>(size));
  return site.emit(Conv{{}, groups, weights, std::vector<float>(shape.channels)}, {image}, shape);
}

// The node's scale or bias, which may have one value for a run of channels.
Image with_parameter(Site& site, const Image& image, Function function, size_t input) {
  if (!site.has(input)) return image;
  const Constant& given = site.constant(input);
  std::vector<float> values(site.shape(image).channels);
  site.require(given.size() > 0 && std::ssize(values) % given.size() == 0);
  for (int64_t c = 0; c < std::ssize(values); ++c)
    values[c] = given.real(c * given.size() / std::ssize(values));
  return emit_with_constant(site, image, function, values);
}

Image deviation_of(Site& site, const Image& variance) {
  return emit_function(site, emit_function(site, variance, kAdd, site.attribute("epsilon", 1e-5F)),
                       kSqrt);
}

Value normalise_groups(Site& site) {
  const Image& image = site.planar_image();
  const int64_t channels = site.shape(image).channels;
  const int64_t groups = site.integer("num_groups", channels);
  site.require(groups >= 1 && channels % groups == 0);
  site.mark_global();
  const Image mean = group_means(site, emit_statistic(site, image, Kind::kMean), groups);
  const Image variance = group_means(site, mean_square_about(site, image, mean), groups);
  const Image gain = with_parameter(
      site, emit_function(site, deviation_of(site, variance), kDivideInto, 1), kMultiply, 1);
  const Image centred = emit_with_image(site, image, kSubtract, mean);
  return with_parameter(site, emit_with_image(site, centred, kMultiply, gain), kAdd, 2);
}

// The statistic that a Reduce operator of this name takes, if there is one.
std::optional<Image> reduce_pixels(Site& site, const Image& image) {
  const std::string& op = site.op();
  if (op == "ReduceMean") return emit_mean(site, image);
  if (op == "ReduceSum") return emit_statistic(site, image, Kind::kSum);
  if (op == "ReduceMax") return emit_statistic(site, image, Kind::kMax);
  if (op == "ReduceMin") return emit_statistic(site, image, Kind::kMin);
  if (op == "ReduceL1") return emit_statistic(site, emit_function(site, image, kAbs), Kind::kSum);
  if (op != "ReduceL2" && op != "ReduceSumSquare") return std::nullopt;
  const Image sum = emit_statistic(site, squared(site, image), Kind::kSum);
  return op == "ReduceL2" ? emit_function(site, sum, kSqrt) : sum;
}

Image reduce_channels(Site& site, const Image& image, std::string_view op) {
  const Shape shape = site.shape(image);
  const auto across = [&](const Image& from, AcrossChannels::Kind kind) {
    return site.emit(AcrossChannels{kind}, {from}, {1, shape.size});
  };
  const auto sum = [&](const Image& from) { return across(from, AcrossChannels::Kind::kSum); };
  const auto negated = [&](const Image& from) { return emit_function(site, from, kMultiply, -1); };
  if (op == "ReduceMax") return across(image, AcrossChannels::Kind::kMax);
  if (op == "ReduceMin") return negated(across(negated(image), AcrossChannels::Kind::kMax));
  if (op == "ArgMax" && site.integer("select_last_index", 0) == 0)
    return across(image, AcrossChannels::Kind::kArgMax);
  if (op == "ReduceSum") return sum(image);
  if (op == "ReduceL2") return emit_function(site, sum(squared(site, image)), kSqrt);
  if (op == "ReduceMean")
    return emit_function(site, sum(image), kDivide, static_cast<float>(shape.channels));
  return emit_foreign(site, image, 1);
}

Image per_pixel(Site& site) {
  return emit_foreign(site, site.image(), site.shape(site.image()).channels);
}

Value normalise_globally(Site& site) {
  site.mark_global();
  for (size_t i = 1; i < site.node().outputs.size(); ++i) site.set_output(i, Summary{});
  return per_pixel(site);
}

bool spans_image(const Layout& roles) { return std::ranges::any_of(roles, is_spatial); }

// The roles of `axis` alone, or of every dimension from there on.
Layout roles_from(const Site& site, int64_t axis, bool to_the_end) {
  const Layout& layout = site.image().layout;
  return layout.substr(site.wrapped(axis, std::ssize(layout)), to_the_end ? Layout::npos : 1);
}

Value softmax(Site& site) {
  const bool flattens = site.opset() < 13;
  Layout roles = roles_from(site, site.integer("axis", flattens ? 1 : -1), flattens);
  if (site.is_global(site.image())) std::erase_if(roles, [](char role) { return role != 'C'; });
  if (spans_image(roles)) return normalise_globally(site);
  if (site.op() != "Softmax" || roles != "C") return per_pixel(site);
  return site.emit(AcrossChannels{}, {site.image()}, site.shape(site.image()));
}

Value normalise_along_axis(Site& site) {
  const Layout roles = roles_from(site, site.integer("axis", -1), site.op() != "LpNormalization");
  for (size_t i = 1; i < site.input_count(); ++i) {
    site.require(!site.is<Image>(i), "takes a parameter that depends on the pixels");
  }
  if (spans_image(roles)) return normalise_globally(site);
  if (roles != "C" || site.op() == "LpNormalization") return per_pixel(site);
  Image centred = site.image();
  if (site.op() == "LayerNormalization") {
    centred =
        emit_with_image(site, centred, kSubtract, reduce_channels(site, centred, "ReduceMean"));
  }
  const Image deviation =
      deviation_of(site, reduce_channels(site, squared(site, centred), "ReduceMean"));
  const Image normalised = emit_with_image(site, centred, kDivide, deviation);
  return with_parameter(site, with_parameter(site, normalised, kMultiply, 1), kAdd, 2);
}

// The roles that a reduction takes, and the layout that it leaves: a kept dimension has no role.
std::pair<Layout, Layout> reduced_roles(const Site& site, const Layout& layout) {
  Ints axes = site.op().starts_with("Arg") ? Ints{site.integer("axis", 0)} : site.ints("axes", 1);
  for (int64_t& axis : axes) axis = site.wrapped(axis, std::ssize(layout));
  const bool takes_all = axes.empty() && site.integer("noop_with_empty_axes", 0) == 0;
  std::pair<Layout, Layout> roles;
  for (int64_t axis = 0; axis < std::ssize(layout); ++axis) {
    const bool is_taken = takes_all || std::ranges::count(axes, axis) > 0;
    if (is_taken) roles.first += layout[axis];
    if (!is_taken || site.integer("keepdims", 1) != 0)
      roles.second += is_taken ? 'N' : layout[axis];
  }
  return roles;
}

Value reduce_image(Site& site, const Image& image) {
  const auto [taken, left] = reduced_roles(site, image.layout);
  const bool takes_channels = taken.contains('C');
  Image result = image;
  std::string op = site.op();
  if (!site.is_global(image)) {
    if (!spans_image(taken)) {
      site.require(taken == "C", "reduces over the batch");
      result = reduce_channels(site, image, op);
      if (site.integer("keepdims", 1) == 0) std::erase(result.layout, 'C');
      return result;
    }
    site.mark_global();
    if (spans_image(left)) return takes_channels ? Summary{} : Summary{Image{image.node, left}, op};
    const std::optional<Image> statistic = reduce_pixels(site, image);
    if (!statistic) return Summary{};
    result = *statistic;
    if (op == "ReduceL1" || op == "ReduceSumSquare") op = "ReduceSum";
  } else if (!takes_channels) {
    site.require(op == "ReduceMean" || op == "ReduceSum" || op == "ReduceMax" || op == "ReduceMin");
  }
  if (takes_channels) result = reduce_channels(site, result, op);
  return with_dims(site, result, dims_in(left, site.shape(result)));
}

Value multiply_channels(Site& site) {
  site.require(site.is<Constant>(1) && site.image().layout.ends_with('C'),
               "mixes pixels with one another");
  return emit_product(site, site.image(), site.constant(1), false);
}

Value local_response_norm(Site& site) {
  site.planar_image();
  return per_pixel(site);
}

}  // namespace

Image emit_product(Site& site, const Image& image, const Constant& matrix, bool is_transposed) {
  const Shape shape = site.shape(image);
  site.require(matrix.dims().size() == 2 && matrix.dims()[is_transposed ? 1 : 0] == shape.channels,
               "mixes pixels with one another");
  const int64_t outputs = matrix.dims()[is_transposed ? 0 : 1];
  if (matrix.is_integer()) return emit_foreign(site, image, outputs);
  site.require(outputs <= kMaxAttribute, "has too many channels");
  Conv product{{}, 1, matrix.reals(), std::vector<float>(outputs)};
  // Inputs before outputs is ConvTranspose's order.
  if (!is_transposed) product.transposed = PerAxis<Window>{};
  return site.emit(product, {image}, {outputs, shape.size});
}

std::optional<Image> finish_reduction(Site& site) {
  if (!site.is<Summary>(0)) return std::nullopt;
  const auto [image, reduction] = std::get<Summary>(site.value(0));
  constexpr std::array kSeparable{"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2"};
  if (!image || reduction != site.op() || std::ranges::count(kSeparable, reduction) == 0 ||
      spans_image(reduced_roles(site, image->layout).second))
    return std::nullopt;
  return std::get<Image>(reduce_image(site, *image));
}

std::vector<Origin> always_global_operators(const OnnxModel& model) {
  std::vector<Origin> found;
  for (const OnnxNode& node : model.nodes) {
    const std::string& op = node.origin.op;
    if (std::ranges::count(kSummaries, op) + std::ranges::count(kNormalisations, op) > 0) {
      found.push_back(node.origin);
    }
  }
  return found;
}

Rules reduction_rules() {
  Rules rules{{"MatMul", multiply_channels}, {"LRN", local_response_norm}};
  for (const char* op : kSummaries) rules[op] = summarise;
  for (const char* op : kNormalisations) rules[op] = normalise_globally;
  rules["GlobalAveragePool"] = rules["GlobalMaxPool"] = pool_globally;
  rules["InstanceNormalization"] = rules["GroupNormalization"] = normalise_groups;
  for (const char* op : {"Softmax", "LogSoftmax", "Hardmax"}) rules[op] = softmax;
  for (const char* op : {"LayerNormalization", "RMSNormalization", "LpNormalization"}) {
    rules[op] = normalise_along_axis;
  }
  for (const char* op :
       {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2",
        "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp", "ArgMax", "ArgMin"}) {
    rules[op] = [](Site& site) { return reduce_image(site, site.image()); };
  }
  return rules;
}

}  // namespace flatout::graph
