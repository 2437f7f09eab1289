#pragma once

#include <memory>
#include <stop_token>

#include "core/error.h"
#include "graph/onnx/onnx_model.h"

// ONNX Runtime's headers stay behind this one.
namespace flatout::engines::ort {

// A run needed more memory than the session may use. The session is still good.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

struct Tensor {
  graph::Ints dims;
  std::shared_ptr<float> data;
};

// Opens the library, once: the one that FLATOUT_ONNXRUNTIME names, or else the one installed with
// the program or on the system. Throws Error with the loader's reason.
void load_library();

// A model of one input and one output on the CPU, at any size. One session may exist at a time,
// because ONNX Runtime keeps the memory limit in an object that the whole process shares.
class Session {
 public:
  // What a session takes beside its activations: the weights, copies of them while it loads, and
  // ONNX Runtime's own code and tables.
  static double overhead_bytes(const graph::OnnxModel& model);

  Session(const graph::OnnxModel& model, int threads, double activation_bytes,
          std::stop_token stop);
  ~Session();

  // Throws OutOfMemory, Cancelled or Error. The result must not outlive the session.
  Tensor run(const Tensor& input);

 private:
  struct Objects;
  std::unique_ptr<Objects> objects_;
  std::string input_name_;
  std::string output_name_;
  std::stop_token stop_;
};

}  // namespace flatout::engines::ort
