#pragma once

#include <mutex>

#include "pipeline/job.h"

namespace flatout::pipeline {

// A job's model, read once for all its images. Its errors name the file.
class Model {
 public:
  explicit Model(const Job& job);

  // For an image that offers that many channels, which matters only if the model leaves them open.
  // Thread-safe.
  std::shared_ptr<const graph::Network> network(int64_t channels);
  const graph::Ints& further_channels() const { return further_channels_; }
  // Frees the file's bytes, once no further network will be asked for.
  void forget();

  // The graph and the engines speak of "it"; this says which file that is, unless `work` has named
  // one of `others`.
  template <class Work>
  auto about(const Work& work, const std::vector<std::filesystem::path>& others = {}) const
      -> decltype(work()) {
    try {
      return work();
    } catch (const Error& error) {
      if (is_complete(error, others)) throw;
      throw Error("{}: {}", job_.model.string(), error.what());
    }
  }

 private:
  bool is_complete(const Error& error, const std::vector<std::filesystem::path>& others) const;
  void read_other_format();

  const Job& job_;
  graph::OnnxModel onnx_;
  std::optional<graph::ModelFile> file_;
  size_t output_ = 0;
  graph::Ints further_channels_;
  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<const graph::Network>> networks_;
};

}  // namespace flatout::pipeline
