#pragma once

#include <filesystem>
#include <optional>

#include "core/tensor.h"

// Any model of any format, as far as it takes to feed and measure it. Needs no engine.
namespace flatout::graph {

enum class Format : uint8_t { kOnnx, kOpenVinoIr, kTflite, kTensorRtEngine };

std::string_view name_of(Format format);
// By the content; ONNX if it is none of the others. Throws Error.
Format format_of(const std::filesystem::path& path);

struct InputSpec {
  std::string name;
  ElementType type = ElementType::kFloat32;
  Dims dims;                           // -1 where free.
  std::vector<std::string> dim_names;  // One for each dimension; empty where it has none.
  int64_t table_rows = 0;              // Of the smallest table in which it looks up rows, if any.
  std::string alias;                   // Its name in a TFLite signature.
  bool has_rank = true;
};

struct ModelFile {
  std::string path;
  Format format = Format::kOnnx;
  std::vector<InputSpec> inputs;
  std::vector<std::string> outputs;
  std::string precision;  // "fp32", "fp16", "bf16" or "int8": what its arithmetic is written in.
  std::vector<std::string> weight_files;  // Relative to its folder.
  std::vector<int64_t> output_rows;  // Each output's first size; -1 where it is free or unknown.
  // Whether it sorts or thins out its results, as a detector does, so that rounding can reorder
  // them.
  bool picks = false;
  // Of a TFLite file: all its signatures, and which of them is the main graph's.
  std::vector<std::string> signatures;
  size_t signature = 0;
};

// Tells the format by the content. Throws Error, without the file's name.
ModelFile read_model_file(const std::filesystem::path& path);

// The other files that a model's weights are in. None if it can't be read.
std::vector<std::filesystem::path> weight_files(const std::filesystem::path& path);

// Of the file and its weights. It tells a mix-up or a new export, not a forgery. Throws Error.
std::string digest_of(const std::filesystem::path& model);

// Whether `shapes`, one for each input, change a size that the file fixes.
bool overrides_fixed_sizes(const ModelFile& model, const std::vector<Dims>& shapes);

struct Wishes {
  bool widened = false;         // fp16 becomes fp32.
  bool fixed = false;           // Free sizes are declared too.
  bool self_contained = false;  // Weights are moved into the file.
};

// The model rewritten for inputs of `shapes`: always for TFLite, for ONNX unless an engine can take
// the file as it is, and for no other format. Only its outputs can prove a freed batch right.
std::optional<std::string> adapt(const ModelFile& model, const std::vector<Dims>& shapes,
                                 Wishes wishes = {});

// One node's arithmetic and its least traffic, for a whole call.
struct LayerWork {
  std::string name;
  std::string op;
  double flops = 0;
  double bytes = 0;
};

// Two for each multiply-add of a convolution or matrix product with these operands, which are in
// ONNX's order; for other operators, none.
double flops_of(std::string_view op, const std::vector<Dims>& inputs, const Dims& output);

// In the file's order. None for ONNX, whose files hold no inner shapes, and none if `shapes`
// differ from those that the file was saved with, but for the batch.
std::vector<LayerWork> declared_work(const ModelFile& model, const std::vector<Dims>& shapes = {});

}  // namespace flatout::graph
