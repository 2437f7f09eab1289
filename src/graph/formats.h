#pragma once

#include "graph/model_file.h"

// What model_file.cpp asks of each format's folder.
namespace flatout::graph {

// Each fills in all but the path and the format.
void describe_onnx(ModelFile& model);
void describe_ir(ModelFile& model);
void describe_tflite(ModelFile& model);

std::string adapt_onnx(const ModelFile& model, const std::vector<Dims>& shapes, Wishes wishes);
std::string adapt_tflite(const ModelFile& model, const std::vector<Dims>& shapes);

std::vector<LayerWork> ir_work(const ModelFile& model);
std::vector<LayerWork> tflite_work(const ModelFile& model);

// How many times the batch that the first input fixes goes into the one in `shapes`; else 1.
int64_t batch_growth(const ModelFile& model, const std::vector<Dims>& shapes);

// Lowers `input.table_rows` to `rows`.
inline void note_table(InputSpec& input, int64_t rows) {
  if (rows > 0 && (input.table_rows == 0 || rows < input.table_rows)) input.table_rows = rows;
}

}  // namespace flatout::graph
