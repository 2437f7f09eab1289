#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "graph/onnx/constant.h"

namespace onnx {
class ModelProto;
}

// An ONNX file as plain data. Protobuf stays behind this header.
namespace flatout::graph {

// Subgraphs and other kinds that nothing here reads are std::monostate.
using Attribute =
    std::variant<std::monostate, int64_t, float, std::string, Ints, std::vector<float>, Constant>;

struct OnnxNode {
  Origin origin;  // An operator from another domain is written "domain.Op".
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::optional<int> index_in_file;  // Unset for a node that was made or changed since.
};

// An input or output as the file declares it.
struct Port {
  struct Dim {
    int64_t size = 0;  // 0 where it is free.
    std::string name;
  };
  std::string name;
  std::string type;  // "float32", "uint8", ...
  std::vector<Dim> dims;
};

using Constants = std::unordered_map<std::string, Constant>;

struct OnnxModel {
  int64_t opset = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Constants weights;
  std::vector<OnnxNode> nodes;  // Producers before their users.
  std::shared_ptr<const onnx::ModelProto> proto;
  int64_t bytes = 0;  // As one file, with its weights widened.
};

// Reads external weights too, and widens float16 to float32. Throws Error.
OnnxModel read_onnx(const std::filesystem::path& path);

// A whole ONNX file with `model.nodes` as its graph, and its first input and output. It declares no
// size but those of `input_dims`, of which the negative ones are free.
std::string serialize_with_sizes(const OnnxModel& model, const Ints& input_dims);

}  // namespace flatout::graph
