#pragma once

#include "pipeline/file_run.h"

namespace flatout::pipeline {

struct PageTask {
  Workshop& workshop;
  Station& station;
  std::unique_lock<std::mutex>& turn;  // The station's. It is taken when the engines are needed.
  const FileTask& files;
  image::Selection selection;
  OpenImage reopen;
  const OutputFile* file;  // Null if the writer has none.
  const image::Encoding& encoding;
  image::Writer& writer;
  OnProgress on_progress;
};

// Streams one image through the model into the writer. `reader` is that of the task's selection.
records::RunRecord run_page(const PageTask& task, std::unique_ptr<image::Reader> reader);

}  // namespace flatout::pipeline
