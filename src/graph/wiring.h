#pragma once

#include "graph/onnx/onnx_model.h"

namespace flatout::graph {

// What a model's other inputs get, and which of its outputs is wanted.
struct Wiring {
  std::map<std::string, std::vector<float>> values;  // One number fills the whole input.
  std::vector<std::string> images;
  std::optional<std::string> output;
};

struct WiredModel {
  // Has one input, a batch of images, whose last channels are the further images'; and one output.
  OnnxModel model;
  Ints further_channels;
};

// Throws Error, without the file's name, that names the option where the user must choose.
WiredModel wire(OnnxModel model, const Wiring& wiring);

// The position of the wanted output among `names`. Throws the same.
size_t chosen_output(const std::vector<std::string>& names,
                     const std::optional<std::string>& wanted);

}  // namespace flatout::graph
