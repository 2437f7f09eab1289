#pragma once

#include <onnx/onnx_pb.h>

#include "core/file.h"

// For the files of this folder.
namespace flatout::graph {

// Throws Error, without the file's name.
std::shared_ptr<onnx::ModelProto> parse_onnx(const File& file);

// Moves external weights in from `folder`, widens float16 if asked to, and forgets inner shapes.
void make_self_contained(onnx::GraphProto& graph, const std::filesystem::path& folder, bool widen);

// Throws Error past the 2 GB that one file can hold.
std::string serialize(const onnx::ModelProto& proto);

}  // namespace flatout::graph
