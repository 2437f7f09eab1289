#include "pipeline/folder_plan.h"

#include <set>

namespace flatout::pipeline {
namespace {

namespace fs = std::filesystem;

// An output folder inside the input holds no inputs.
std::set<fs::path> files_in(const Job& job) {
  std::set<fs::path> files;
  for (auto entry = fs::recursive_directory_iterator(job.input);
       entry != fs::recursive_directory_iterator(); ++entry) {
    std::error_code is_missing;
    if (!entry->is_directory(is_missing)) {
      files.insert(entry->path());
    } else if (equivalent(entry->path(), job.output, is_missing)) {
      entry.disable_recursion_pending();
    }
  }
  return files;
}

FileTask task_for(const fs::path& input, const Job& job) {
  const fs::path relative = input.lexically_relative(job.input);
  FileTask task{input, job.output / relative.parent_path() / output_name(input, job.wishes),
                job.wishes.further_images};
  for (fs::path& further : task.further_images) {
    if (is_directory(further)) further /= relative;
  }
  return task;
}

FolderPlan plan_or_throw(const Job& job) {
  if (exists(job.output) && !is_directory(job.output))
    throw Error("{}: is a file, and the output of a folder is a folder", job.output.string());
  FolderPlan plan;
  std::vector<FileTask> tasks;
  std::map<fs::path, fs::path> sources;  // By output.
  for (const fs::path& file : files_in(job)) {
    if (!image::is_image_file(file)) {
      plan.not_images.push_back(file);
      continue;
    }
    const FileTask& task = tasks.emplace_back(task_for(file, job));
    const auto [other, is_new] = sources.emplace(weakly_canonical(task.output), file);
    if (!is_new)
      throw Error("{} and {} would both become {}; rename one, or leave out --format",
                  other->second.string(), file.string(), task.output.string());
  }
  if (tasks.empty()) throw Error("{}: holds no images", job.input.string());
  for (FileTask& task : tasks) {
    std::vector<fs::path> inputs = task.further_images;
    inputs.push_back(task.input);
    const auto written = std::ranges::find_if(
        inputs, [&](const fs::path& input) { return sources.contains(weakly_canonical(input)); });
    if (written != inputs.end()) {
      // It is what an earlier run of this job has made.
      if (job.wishes.skips_existing && *written == task.input &&
          sources.at(weakly_canonical(task.input)) != task.input)
        continue;
      throw Error(
          "{}: is an input, which is never overwritten; name another folder, or give a --suffix",
          written->string());
    }
    if (job.wishes.skips_existing && exists(task.output)) {
      plan.existing.push_back(task.input);
    } else {
      plan.tasks.push_back(std::move(task));
    }
  }
  return plan;
}

}  // namespace

fs::path output_name(const fs::path& input, const Wishes& wishes) {
  fs::path stem = input.stem();
  std::string extension = image::find_format(input) ? input.extension().string() : ".tif";
  if (lower_case(stem.extension().string()) == ".ome") {
    extension.insert(0, stem.extension().string());
    stem = stem.stem();
  }
  return stem.string() + wishes.suffix + wishes.extension.value_or(extension);
}

FolderPlan plan_folder(const Job& job) {
  try {
    return plan_or_throw(job);
  } catch (const fs::filesystem_error& error) {
    throw Error("{}: cannot read it: {}",
                (error.path1().empty() ? job.input : error.path1()).string(),
                error.code().message());
  }
}

}  // namespace flatout::pipeline
