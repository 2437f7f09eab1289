#include "measure/shapes.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "core/error.h"
#include "core/units.h"

namespace flatout::measure {
namespace {

using graph::InputSpec;
using graph::ModelFile;

Dims parse_dims(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == 'x' || letter == 'X'; }, ',');
  Dims dims;
  for (const std::string& dim : split(text, ','))
    dims.push_back(dim == "0" ? 0 : parse_count(dim, INT32_MAX));
  return dims;
}

// Each name, which may be empty, with its sizes.
std::vector<std::pair<std::string, Dims>> read_entries(std::string text) {
  constexpr size_t kLongest = 2000;
  static const RE2 unnamed(R"([\d,xX:]+)");
  static const RE2 entry(
      R"(,?(?:([^\[=]*?)[=:]?[\[(]([\d,xX]+?),?[\])]|(.+?)[=:](\d+(?:[xX,]\d+)*)(?:,|$)))");
  const std::string typed = text;
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\'' || letter == '"'; });
  std::vector<std::pair<std::string, Dims>> entries;
  if (text.size() > kLongest) throw UsageError("it is over {} characters long", kLongest);
  if (RE2::FullMatch(text, unnamed) && (contains(text, ",") || !contains(text, ":"))) {
    for (const std::string& dims : split(text, ':')) entries.emplace_back("", parse_dims(dims));
    return entries;
  }
  for (re2::StringPiece rest = text; !rest.empty();) {
    // A name and its sizes, in brackets or else without.
    std::array<std::string, 4> parts;
    if (!RE2::Consume(&rest, entry, parts.data(), &parts[1], &parts[2], &parts[3])) {
      throw UsageError("'{}' is not a shape such as input=1x3x224x224", typed);
    }
    const size_t first = parts[1].empty() ? 2 : 0;
    entries.emplace_back(parts[first], parse_dims(parts[first + 1]));
  }
  return entries;
}

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [lower = lower_case(name)](std::string_view word) { return contains(lower, word); });
}

std::optional<size_t> leading_batch_axis(const InputSpec& input, const ModelFile& model) {
  const auto named = std::ranges::find_if(
      input.dim_names, [](const auto& name) { return mentions(name, {"batch"}); });
  if (named != input.dim_names.end()) return named - input.dim_names.begin();
  const Dims& dims = input.dims;
  if (dims.size() < 2) return std::nullopt;
  if (dims[0] == 1) return 0;
  const std::string& name = input.dim_names[0];
  const bool is_otherwise_named =
      mentions(name, {"height", "seq", "time", "frame", "length"}) || lower_case(name) == "h";
  const bool is_one_image =
      dims.size() == 3 && (dims[0] == 3 || (dims[2] == 3 && (dims[0] > 0) == (dims[1] > 0)));
  // PyTorch's recurrent layers put time first.
  const bool is_time_first =
      dims.size() == 3 && dims[0] > 0 && dims[1] == 1 && model.inputs.size() > 1;
  const bool is_lost = dims[0] > 0 && std::ranges::any_of(model.output_rows, [&](int64_t rows) {
                         return rows > 0 && rows % dims[0] != 0;
                       });
  return is_otherwise_named || is_one_image || is_time_first || is_lost ? std::nullopt
                                                                        : std::optional<size_t>(0);
}

std::vector<std::optional<size_t>> find_batch_axes(const ModelFile& model) {
  std::vector<std::optional<size_t>> axes(model.inputs.size());
  const auto first_axis = axes.empty() ? std::nullopt : leading_batch_axis(model.inputs[0], model);
  if (!first_axis) return axes;
  const std::string& name = model.inputs[0].dim_names[*first_axis];
  const int64_t size = model.inputs[0].dims[*first_axis];
  for (size_t i = 0; i < axes.size(); ++i) {
    const InputSpec& input = model.inputs[i];
    const auto same = std::ranges::find(input.dim_names, name);
    if (!name.empty() && same != input.dim_names.end()) {
      axes[i] = same - input.dim_names.begin();
    } else if (const auto axis = leading_batch_axis(input, model);
               axis && input.dims[*axis] == size) {
      axes[i] = axis;
    }
  }
  return axes;
}

int64_t customary_size(const InputSpec& input, size_t axis, bool is_first_input) {
  const Dims& dims = input.dims;
  const size_t rank = dims.size();
  const bool is_sound = mentions(input.name + " " + input.dim_names[axis],
                                 {"audio", "wav", "samples", "input_values"}) ||
                        (rank == 3 && dims[1] == 1);
  if (is_sound && axis + 1 == rank) return 16000;
  if (mentions(input.dim_names[axis], {"seq"})) return 128;
  if (axis == 0 && rank != 3 && (rank > 1 || !is_first_input)) return 1;
  // A recurrent layer's state is layers x batch x width.
  if (!is_first_input && rank == 3 && axis == 1 && dims[0] > 1) return 1;
  if (rank == 4) return axis == image_axes(input).value().channels ? 3 : 256;
  if (rank > 4) return axis == 1 ? 1 : 64;
  return 128;
}

// A decoder's cache starts empty, and its mask spans the cache and the new tokens.
std::optional<int64_t> implied_size(const std::string& name,
                                    const std::map<std::string, int64_t>& known) {
  if (known.contains(name)) return known.at(name);
  const auto sum_of = [&](const std::vector<std::string>& terms) {
    int64_t sum = 0;
    for (const std::string& term : terms) sum += implied_size(term, known).value_or(128);
    return sum;
  };
  if (contains(name, "+")) return sum_of(split(name, '+'));
  if (name.starts_with("total_")) return sum_of({"past_" + name.substr(6), name.substr(6)});
  if (name.starts_with("past")) return 0;
  return name == "1" ? std::optional(1) : std::nullopt;
}

void apply_image(const ModelFile& model, Size image, AskedShapes& asked) {
  const auto first = std::ranges::find_if(model.inputs, [](const InputSpec& input) {
    return input.dims.size() >= 3 && image_axes(input);
  });
  if (first == model.inputs.end()) throw UsageError("--image: {} takes no image", model.path);
  const ImageAxes axes = *image_axes(*first);
  Dims& dims = asked.inputs.emplace(first - model.inputs.begin(), first->dims).first->second;
  for (const Axis axis : kAxes) dims[axes.size[axis]] = image[axis];
}

void settle_input(const ModelFile& model, size_t index, AskedShapes& asked, Shapes& shapes) {
  const InputSpec& input = model.inputs[index];
  Dims& dims =
      shapes.unit.emplace_back(asked.inputs.contains(index) ? asked.inputs[index] : input.dims);
  bool is_guessed = !input.has_rank && dims.empty();
  bool is_forced = false;
  for (size_t axis = 0; axis < input.dims.size(); ++axis) {
    const std::string& name = input.dim_names[axis];
    if (dims[axis] < 0) dims[axis] = implied_size(name, asked.dimensions).value_or(-1);
    if (axis == shapes.batch_axes[index]) {
      shapes.batch_is_fixed = input.dims[axis] > 0;
      shapes.unit_batch = std::max<int64_t>(input.dims[axis], 1);
      shapes.asked_batch =
          std::max(shapes.asked_batch, std::exchange(dims[axis], shapes.unit_batch));
      continue;
    }
    is_forced |= input.dims[axis] > 0 && input.dims[axis] != dims[axis];
    if (dims[axis] >= 0) continue;
    is_guessed = true;
    dims[axis] = customary_size(input, axis, index == 0);
    if (!name.empty()) asked.dimensions[name] = dims[axis];
  }
  if (is_guessed) {
    shapes.notes.push_back(
        fmt::format("input '{}' has free sizes, and is measured at {}; --shape sets them",
                    input.name, format_dims(dims)));
  }
  if (is_forced) {
    shapes.notes.push_back(
        fmt::format("input '{}' is fixed at {}; sizes inside the model stay as they were exported",
                    input.name, format_dims(input.dims)));
  }
}

}  // namespace

size_t input_named(std::string_view name, const ModelFile& model) {
  const auto found = std::ranges::find_if(model.inputs, [&](const InputSpec& input) {
    return input.name == name || input.alias == name;
  });
  if (found != model.inputs.end()) return found - model.inputs.begin();
  std::vector<std::string> names;
  names.reserve(model.inputs.size());
  for (const InputSpec& input : model.inputs) names.push_back(input.name);
  throw UsageError("{} has no input '{}'; it has {}", model.path, name, fmt::join(names, ", "));
}

ModelFile with_named_inputs(ModelFile model, const std::vector<std::string>& texts) {
  if (model.format != graph::Format::kTensorRtEngine) return model;
  for (const std::string& text : texts) {
    for (auto [name, dims] : read_entries(text)) {
      if (name.empty())
        throw UsageError("--shape: a built engine's inputs need their names, as in input={}", text);
      dims.front() = -1;
      model.inputs.push_back(
          {.name = name, .dims = dims, .dim_names = std::vector<std::string>(dims.size())});
      model.inputs.back().dim_names.front() = "batch";
    }
  }
  return model;
}

AskedShapes parse_shapes(const std::vector<std::string>& texts, const ModelFile& model) {
  AskedShapes asked;
  size_t next = 0;
  for (const std::string& text : texts) {
    for (const auto& [name, dims] : read_entries(text)) {
      const auto has_it = [&, &name = name](const InputSpec& input) {
        return std::ranges::count(input.dim_names, name) > 0;
      };
      if (!name.empty() && dims.size() == 1 && std::ranges::any_of(model.inputs, has_it)) {
        asked.dimensions[name] = dims[0];
        continue;
      }
      const size_t index = name.empty() ? next++ : input_named(name, model);
      if (index >= model.inputs.size()) {
        throw UsageError("{} has only {}", model.path, counted(std::ssize(model.inputs), "input"));
      }
      const InputSpec& input = model.inputs[index];
      if (!input.dims.empty() && dims.size() != input.dims.size()) {
        throw UsageError("input '{}' is {}, so it cannot be {}", input.name,
                         format_dims(input.dims), format_dims(dims));
      }
      asked.inputs[index] = dims;
    }
  }
  return asked;
}

std::optional<ImageAxes> image_axes(const InputSpec& input) {
  const Dims& dims = input.dims;
  const size_t rank = dims.size();
  if (rank < 2 || rank > 4) return std::nullopt;
  if (rank == 2) return ImageAxes{{0, 1}};
  const int64_t first = dims[rank - 3];
  const int64_t last = dims[rank - 1];
  const bool channels_last =
      first < 0 ? last > 0 && dims[rank - 2] < 0 : last > 0 && last < first && last <= 16;
  if (channels_last) return ImageAxes{{rank - 3, rank - 2}, rank - 1};
  return ImageAxes{{rank - 2, rank - 1}, rank - 3};
}

std::vector<Dims> Shapes::at(int64_t batch) const {
  if (batch == unit_batch) return unit;
  if (!has_batch()) throw Error("its input has no batch dimension");
  if (batch % unit_batch != 0) throw Error("its batch is fixed at {}", unit_batch);
  std::vector<Dims> shapes = unit;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (batch_axes[i]) shapes[i][*batch_axes[i]] = batch;
  }
  return shapes;
}

Shapes settle_shapes(const ModelFile& model, AskedShapes asked, std::optional<Size> image) {
  if (image) apply_image(model, *image, asked);
  Shapes shapes{.batch_axes = find_batch_axes(model)};
  for (const auto& [index, dims] : asked.inputs) {
    const std::vector<std::string>& names = model.inputs[index].dim_names;
    for (size_t axis = 0; axis < names.size(); ++axis) {
      if (!names[axis].empty() && dims[axis] >= 0)
        asked.dimensions.emplace(names[axis], dims[axis]);
    }
  }
  for (size_t i = 0; i < model.inputs.size(); ++i) settle_input(model, i, asked, shapes);
  // A cache has an input for each layer.
  if (shapes.notes.size() > 3) shapes.notes.resize(3);
  if (shapes.unit_batch > 1) {
    shapes.notes.push_back(fmt::format("the first size of input '{}', {}, is counted as its batch",
                                       model.inputs[0].name, shapes.unit_batch));
  }
  return shapes;
}

}  // namespace flatout::measure
