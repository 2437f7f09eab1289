#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <optional>

#include "graph/onnx/constant.h"

namespace flatout::graph {

// Moves external data into the tensor. It is read only from `folder` and below. Throws Error.
void load_external_data(onnx::TensorProto& tensor, const std::filesystem::path& folder);

// Nothing for types that aren't plain numbers. Throws Error if the data doesn't fit the shape.
std::optional<Constant> decode_tensor(const onnx::TensorProto& tensor);

// As float32 or int64. Keeps the name.
void encode_tensor(const Constant& constant, onnx::TensorProto& tensor);

}  // namespace flatout::graph
