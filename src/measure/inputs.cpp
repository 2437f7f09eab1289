#include "measure/inputs.h"

#include <random>

#include "core/error.h"
#include "core/units.h"
#include "measure/input_files.h"

namespace flatout::measure {
namespace {

constexpr int64_t kRandomSamples = 16;
constexpr int64_t kMostGivenSamples = 256;
constexpr double kMostSampleBytes = 64 * kMegabyte;

// Other integers than pixels and table rows are masks, lengths and sizes, for which 1 is safe.
Tensor random_tensor(const graph::InputSpec& input, const Dims& dims, std::seed_seq seed) {
  std::mt19937 random(seed);
  Tensor tensor = Tensor::zeros(input.type, dims);
  const bool is_pixel = size_of(input.type) == 1 && input.type != ElementType::kBool;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double uniform = static_cast<double>(random() >> 8) * 0x1p-24;
    double value = is_real(input.type) ? uniform : 1;
    if (is_pixel) value = std::floor(256 * uniform) - (input.type == ElementType::kInt8 ? 128 : 0);
    if (input.table_rows > 0) value = std::floor(uniform * static_cast<double>(input.table_rows));
    tensor.set(i, value);
  }
  return tensor;
}

std::pair<size_t, std::string> input_and_path(const std::string& text,
                                              const graph::ModelFile& model) {
  const size_t equals = text.find('=');
  std::error_code ignored;
  if (equals != std::string::npos && !std::filesystem::exists(text, ignored)) {
    return {input_named(text.substr(0, equals), model), text.substr(equals + 1)};
  }
  if (model.inputs.empty()) throw UsageError("{} has no input", model.path);
  return {0, text};
}

template <class Work>
auto about_flag(std::string_view flag, const Work& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", flag, error.what());
  }
}

}  // namespace

Inputs::Inputs(graph::ModelFile model, const InputOptions& options)
    : model_(with_named_inputs(std::move(model), options.shapes)), seed_(options.seed) {
  AskedShapes asked = about_flag("--shape", [&] { return parse_shapes(options.shapes, model_); });
  for (size_t i = 0; i < std::min(options.planned_shapes.size(), model_.inputs.size()); ++i) {
    if (options.planned_shapes[i].size() == model_.inputs[i].dims.size())
      asked.inputs.emplace(i, options.planned_shapes[i]);
  }
  const Shapes before_files = settle_shapes(model_, asked, options.image);
  for (const std::string& text : options.files) {
    const auto [index, path] = about_flag("--input", [&] { return input_and_path(text, model_); });
    if (given_.contains(index)) {
      throw UsageError("--input: '{}' is given twice; write NAME=FILE", model_.inputs[index].name);
    }
    const bool is_sized = asked.inputs.contains(index) || options.image;
    const Dims wanted = is_sized ? before_files.unit[index] : model_.inputs[index].dims;
    Dims dims = (given_[index] = read_input_file(path, model_.inputs[index], wanted)).dims;
    // A file's items are samples. How many make a call is for --batch or --shape to say.
    if (const auto axis = before_files.batch_axes[index]) {
      if (dims[*axis] == 0) throw Error("{}: holds no items", path);
      dims[*axis] = asked.inputs.contains(index) ? asked.inputs[index][*axis] : -1;
    }
    asked.inputs[index] = dims;
  }
  shapes_ = settle_shapes(model_, asked, given_.empty() ? options.image : std::nullopt);

  int64_t given_samples = 0;
  for (const auto& [index, tensor] : given_) {
    const auto axis = shapes_.batch_axes[index];
    given_samples =
        std::max(given_samples, axis ? ceil_div(tensor.dims[*axis], shapes_.unit_batch) : 1);
  }
  const double affordable =
      std::max(2.0, kMostSampleBytes / std::max(1.0, bytes_at(shapes_.unit_batch)));
  samples_ = given_.empty() ? kRandomSamples : std::min(given_samples, kMostGivenSamples);
  samples_ = static_cast<int64_t>(std::min(static_cast<double>(samples_), affordable));
}

Inputs Inputs::resized(Size size) const { return {model_, {.image = size, .seed = seed_}}; }

double Inputs::bytes_at(int64_t batch) const {
  const std::vector<Dims> shapes = shapes_.at(batch);
  double bytes = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    bytes += count_of(shapes[i]) * static_cast<double>(size_of(model_.inputs[i].type));
  }
  return bytes;
}

int64_t Inputs::calls_at(int64_t batch) const {
  return ceil_div(samples_, batch / shapes_.unit_batch);
}

int64_t Inputs::sample_in(int64_t batch, int64_t call, int64_t position) const {
  return (call * (batch / shapes_.unit_batch) + position) % samples_;
}

Tensors Inputs::call(int64_t batch, int64_t call) const {
  Tensors tensors;
  for (size_t input = 0; input < model_.inputs.size(); ++input) {
    const auto axis = shapes_.batch_axes[input];
    if (!axis) {
      // Items that share a call must have shared it in the reference too.
      tensors.push_back(sample(input, shapes_.batch_axes[0] ? 0 : call));
      continue;
    }
    Tensors parts;
    for (int64_t position = 0; position < batch / shapes_.unit_batch; ++position) {
      parts.push_back(position < samples_ ? sample(input, sample_in(batch, call, position))
                                          : parts[position - samples_]);
    }
    tensors.push_back(stack(parts, *axis));
  }
  return tensors;
}

Tensor Inputs::sample(size_t input, int64_t number) const {
  const auto found = given_.find(input);
  if (found == given_.end()) {
    return random_tensor(model_.inputs[input], shapes_.unit[input],
                         {seed_, input, static_cast<uint64_t>(number)});
  }
  const Tensor& all = found->second;
  const auto axis = shapes_.batch_axes[input];
  if (!axis) return all;
  Tensors items;
  for (int64_t i = 0; i < shapes_.unit_batch; ++i) {
    items.push_back(slice(all, *axis, (number * shapes_.unit_batch + i) % all.dims[*axis]));
  }
  return stack(items, *axis);
}

}  // namespace flatout::measure
