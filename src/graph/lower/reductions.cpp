// Rules for operators that look along whole axes: local over channels, global over the image.

#include "graph/lower/rules.h"

namespace flatout::graph {
namespace {

constexpr std::array kSummaries{"GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"};
constexpr std::array kNormalisations{"InstanceNormalization", "GroupNormalization",
                                     "MeanVarianceNormalization", "DynamicQuantizeLinear"};

Value summarise(Site& site) {
  site.mark_global();
  return Summary{};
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
  const Layout roles = roles_from(site, site.integer("axis", flattens ? 1 : -1), flattens);
  if (spans_image(roles)) return normalise_globally(site);
  if (site.op() != "Softmax" || roles != "C") return per_pixel(site);
  return site.emit(AcrossChannels{}, {site.image()}, site.shape(site.image()));
}

Value normalise_along_axis(Site& site) {
  const Layout roles = roles_from(site, site.integer("axis", -1), site.op() != "LpNormalization");
  for (size_t i = 1; i < site.input_count(); ++i) {
    site.require(!site.is<Image>(i), "takes a parameter that depends on the pixels");
  }
  return spans_image(roles) ? normalise_globally(site) : per_pixel(site);
}

Value reduce(Site& site) {
  const Image& image = site.image();
  const Ints axes =
      site.op().starts_with("Arg") ? Ints{site.integer("axis", 0)} : site.ints("axes", 1);
  Layout roles;
  for (const int64_t axis : axes) roles += site.role(image, axis);
  if (axes.empty() || spans_image(roles)) return summarise(site);
  site.require(roles == "C", "reduces over the batch");

  using Kind = AcrossChannels::Kind;
  const Shape shape = site.shape(image);
  const auto across = [&](Kind kind) {
    return site.emit(AcrossChannels{kind}, {image}, {1, shape.size});
  };
  Image result;
  if (site.op() == "ReduceMax") {
    result = across(Kind::kMax);
  } else if (site.op() == "ReduceSum") {
    result = across(Kind::kSum);
  } else if (site.op() == "ReduceMean") {
    const auto count = static_cast<float>(shape.channels);
    result = emit_function(site, across(Kind::kSum), Function::kDivide, count);
  } else {
    result = emit_foreign(site, image, 1);
  }
  if (site.integer("keepdims", 1) == 0) std::erase(result.layout, 'C');
  return result;
}

Value multiply_channels(Site& site) {
  site.require(site.is<Constant>(1) && site.constant(1).dims().size() == 2 &&
                   site.image().layout.back() == 'C',
               "mixes pixels with one another");
  return emit_foreign(site, site.image(), site.constant(1).dims()[1]);
}

Value local_response_norm(Site& site) {
  site.planar_image();
  return per_pixel(site);
}

}  // namespace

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
  for (const char* op : {"Softmax", "LogSoftmax", "Hardmax"}) rules[op] = softmax;
  for (const char* op : {"LayerNormalization", "RMSNormalization", "LpNormalization"}) {
    rules[op] = normalise_along_axis;
  }
  for (const char* op :
       {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2",
        "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp", "ArgMax", "ArgMin"}) {
    rules[op] = reduce;
  }
  return rules;
}

}  // namespace flatout::graph
