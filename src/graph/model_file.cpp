#include "graph/model_file.h"

#include <zlib.h>

#include "core/file.h"
#include "core/units.h"
#include "graph/formats.h"

namespace flatout::graph {
Format format_of(const std::filesystem::path& path) {
  const std::string start = File::open_input(path).read_at(0, 512);
  if (start.find("TFL3") == 4) return Format::kTflite;
  if (contains(start, "<net ")) return Format::kOpenVinoIr;
  if (start.starts_with("ftrt") || start.starts_with("ptrt")) return Format::kTensorRtEngine;
  return Format::kOnnx;
}

std::string_view name_of(Format format) {
  if (format == Format::kOnnx) return "ONNX";
  if (format == Format::kTensorRtEngine) return "a built TensorRT engine";
  return format == Format::kTflite ? "TFLite" : "OpenVINO IR";
}

ModelFile read_model_file(const std::filesystem::path& path) {
  ModelFile model{.path = path, .format = format_of(path), .precision = "fp32"};
  if (model.format == Format::kOnnx) describe_onnx(model);
  if (model.format == Format::kOpenVinoIr) describe_ir(model);
  if (model.format == Format::kTflite) describe_tflite(model);
  for (InputSpec& input : model.inputs) input.dim_names.resize(input.dims.size());
  // Engines word this badly, or not at all.
  for (const std::string& file : model.weight_files) {
    std::error_code ignored;
    if (!exists(path.parent_path() / file, ignored))
      throw Error("its weights file '{}' is missing", file);
  }
  return model;
}

std::vector<std::filesystem::path> weight_files(const std::filesystem::path& path) {
  try {
    std::vector<std::filesystem::path> paths;
    for (const std::string& file : read_model_file(path).weight_files)
      paths.push_back(path.parent_path() / file);
    return paths;
  } catch (const Error&) {
    return {};
  }
}

bool overrides_fixed_sizes(const ModelFile& model, const std::vector<Dims>& shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Dims& declared = model.inputs[i].dims;
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (declared[axis] >= 0 && declared[axis] != shapes[i][axis]) return true;
    }
  }
  return false;
}

int64_t batch_growth(const ModelFile& model, const std::vector<Dims>& shapes) {
  if (shapes.empty() || model.inputs[0].dims.empty()) return 1;
  const int64_t declared = model.inputs[0].dims[0];
  return declared > 0 && shapes[0][0] % declared == 0 ? shapes[0][0] / declared : 1;
}

std::optional<std::string> adapt(const ModelFile& model, const std::vector<Dims>& shapes,
                                 Wishes wishes) {
  if (model.format == Format::kTflite) return adapt_tflite(model, shapes);
  wishes.widened &= model.precision == "fp16";
  wishes.fixed = overrides_fixed_sizes(model, shapes) ||
                 (wishes.fixed && !shapes.empty() &&
                  !std::ranges::equal(shapes, model.inputs, {}, {}, &InputSpec::dims));
  if (model.format != Format::kOnnx || !(wishes.widened || wishes.fixed || wishes.self_contained))
    return std::nullopt;
  return adapt_onnx(model, shapes, wishes);
}

double flops_of(std::string_view op, const std::vector<Dims>& inputs, const Dims& output) {
  if (inputs.empty() || inputs[0].empty()) return 0;
  if (contains(op, "Conv") && !contains(op, "Convert")) {
    const size_t at = op.starts_with("QLinear") ? 3 : 1;
    if (inputs.size() <= at || inputs[at].size() < 3) return 0;
    const double filter = count_of({inputs[at].begin() + 1, inputs[at].end()});
    return 2 * filter * count_of(contains(op, "Transpose") ? inputs[0] : output);
  }
  if (contains(op, "MatMul") || contains(op, "Gemm")) {
    return 2 * count_of(output) * static_cast<double>(inputs[0].back());
  }
  return 0;
}

std::vector<LayerWork> declared_work(const ModelFile& model, const std::vector<Dims>& shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Dims& declared = model.inputs[i].dims;
    const bool is_the_same = shapes[i].size() == declared.size() &&
                             (declared.empty() || std::equal(declared.begin() + 1, declared.end(),
                                                             shapes[i].begin() + 1));
    if (!is_the_same) return {};
  }
  if (model.format == Format::kOnnx || model.format == Format::kTensorRtEngine) return {};
  return model.format == Format::kTflite ? tflite_work(model) : ir_work(model);
}

std::string digest_of(const std::filesystem::path& model) {
  std::vector<std::filesystem::path> paths = weight_files(model);
  paths.insert(paths.begin(), model);
  uLong checksum = 0;
  int64_t total = 0;
  for (const std::filesystem::path& path : paths) {
    const File file = File::open_input(path);
    for (int64_t at = 0; at < file.size(); at += kMegabyte) {
      const std::string bytes = file.read_at(at, kMegabyte);
      checksum = crc32(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    }
    total += file.size();
  }
  return fmt::format("{}:crc32:{:08x}", total, checksum);
}

}  // namespace flatout::graph
