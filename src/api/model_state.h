#pragma once

#include "commands/planned_model.h"
#include "commands/run.h"
#include "flatout/flatout.h"
#include "pipeline/file_run.h"

namespace flatout::inline v1 {

class Model::State {
 public:
  State(const std::filesystem::path& file, const Options& options);

  const graph::ModelFile& file() const { return tensors_.model(); }
  std::vector<Array> run(std::span<const Array> inputs, bool keeps);
  void run_rows(const pipeline::OpenImage& open, image::Writer& writer, const Control& control);
  void run_file(const std::filesystem::path& input, const std::filesystem::path& output,
                const Control& control);
  std::string report() const;

  // A stream has the model for as long as its caller likes, so other work is refused, not queued.
  std::atomic<bool> is_streaming{false};
  void require_no_stream() const;

 private:
  void keep_report(const records::RunRecord& record);

  commands::RunOptions options_;
  std::vector<std::string> notes_;
  pipeline::Job job_;
  commands::PlannedModel tensors_;
  std::optional<pipeline::Workshop> workshop_;  // From the first image on.
  pipeline::Station station_;
  std::stop_source stop_;
  std::mutex turn_;
  mutable std::mutex report_mutex_;
  std::string report_;
};

}  // namespace flatout::inline v1
