#pragma once

#include "pipeline/file_run.h"

namespace flatout::pipeline {

struct FolderPlan {
  std::vector<FileTask> tasks;
  std::vector<std::string> existing;
  std::vector<std::string> not_images;
};

// Every image in the job's input folder and below it, in the order of their names. Throws Error if
// two would have one output, or an output would be an input.
FolderPlan plan_folder(const Job& job);

// The name of an input's output, in a folder.
std::filesystem::path output_name(const std::filesystem::path& input, const Wishes& wishes);

}  // namespace flatout::pipeline
