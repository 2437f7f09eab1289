#include "pipeline/model.h"

namespace flatout::pipeline {

Model::Model(const Job& job) : job_(job) {
  if (graph::format_of(job.model) != graph::Format::kOnnx) {
    about([&] { read_other_format(); });
    return;
  }
  graph::OnnxModel onnx = graph::read_onnx(job.model);
  graph::WiredModel wired = about([&] { return graph::wire(std::move(onnx), job.wishes.wiring); });
  onnx_ = std::move(wired.model);
  further_channels_ = std::move(wired.further_channels);
}

void Model::read_other_format() {
  const graph::ModelFile& file = file_.emplace(graph::read_model_file(job_.model));
  const graph::Wiring& wiring = job_.wishes.wiring;
  if (file.format == graph::Format::kTensorRtEngine)
    throw Error("is {}, which only trtexec loads; give the ONNX file", name_of(file.format));
  if (job_.wishes.verifies)
    throw UsageError("--verify compares with ONNX Runtime, which does not read {}",
                     name_of(file.format));
  if (!wiring.values.empty() || !wiring.images.empty())
    throw UsageError("--input is for ONNX models, not {}", name_of(file.format));
  output_ = graph::chosen_output(file.outputs, wiring.output);
}

std::shared_ptr<const graph::Network> Model::network(int64_t channels) {
  const std::scoped_lock lock(mutex_);
  auto& network = networks_[channels];
  if (network) return network;
  const auto made = about([&] {
    return file_ ? std::make_shared<graph::Network>(*file_, output_, channels)
                 : std::make_shared<graph::Network>(onnx_, channels);
  });
  for (const auto& [offered, other] : networks_) {
    if (other && other->input_channels() == made->input_channels()) return network = other;
  }
  return network = made;
}

void Model::forget() {
  onnx_ = {};
  networks_.clear();
}

bool Model::is_complete(const Error& error,
                        const std::vector<std::filesystem::path>& others) const {
  const auto is_named = [message =
                             std::string_view(error.what())](const std::filesystem::path& path) {
    return message.starts_with(path.string() + ": ");
  };
  return is_named(job_.model) || std::ranges::any_of(others, is_named) ||
         dynamic_cast<const UsageError*>(&error) != nullptr || job_.stop.stop_requested();
}

}  // namespace flatout::pipeline
