#include "pipeline/job.h"

#include <deque>
#include <future>

#include "core/clock.h"
#include "engines/shared/crew.h"
#include "pipeline/folder_plan.h"

namespace flatout::pipeline {
namespace {

namespace fs = std::filesystem;

// While one file computes, others are read, written, or wait for the disk: one for each so much of
// the memory limit.
constexpr int64_t kBytesForALane = 512 * kMegabyte;
constexpr int64_t kMostLanes = 4;
// What a later file's codec may load.
constexpr double kCodecBytes = 24 * kMegabyte;
// With fewer files for each target, a slow one could keep the rest waiting, so each file is shared.
constexpr size_t kFilesToShare = 16;

class FolderRun {
 public:
  explicit FolderRun(const Job& job)
      : job_(job),
        plan_(plan_folder(job)),
        lanes_(static_cast<int>(std::min(1 + job.memory_bytes / kBytesForALane, kMostLanes))),
        workshop_(job, true,
                  kCodecBytes + (lanes_ - 1) * kSmallFileBytes *
                                    static_cast<double>(std::max<size_t>(1, job.targets.size()))),
        outcomes_(plan_.tasks.size()) {
    // A fault of the model's is not one of each file.
    const auto network = workshop_.model.network(3);
    engines::shared::CoreCount cores;
    for (const engines::Target& target :
         engines::shared::in_order_of_promise(job.targets, *network)) {
      const int threads = target.threads().value_or(job.threads);
      if (cores.admits(target, threads)) add_post({target}, threads);
    }
    if (posts_.size() < 2 || plan_.tasks.size() < kFilesToShare * posts_.size()) {
      posts_.clear();
      add_post(job.targets, job.threads);
    }
    for (Post& post : posts_) post.station.memory_share = 1 / static_cast<double>(posts_.size());
  }

  records::RunRecord run() {
    std::vector<std::future<void>> lanes;
    for (Post& post : posts_) {
      for (int lane = 0; lane < lanes_; ++lane)
        lanes.push_back(std::async(std::launch::async, [&] { work_at(post); }));
    }
    for (std::future<void>& lane : lanes) lane.get();
    if (job_.stop.stop_requested()) throw Cancelled();
    return summary();
  }

 private:
  struct Post {
    Station station;
    std::atomic<bool> has_failed{false};
    std::atomic<double> pixels{0};
  };
  struct Outcome {
    std::optional<records::RunRecord> record;
    std::string failure;
  };

  void add_post(std::vector<engines::Target> targets, int threads) {
    Station& station = posts_.emplace_back().station;
    station.targets = std::move(targets);
    station.threads = threads;
  }

  // A file that fails here and runs elsewhere shows that this target has failed.
  void work_at(Post& post) {
    for (size_t index = 0; !post.has_failed && !job_.stop.stop_requested() &&
                           (index = next_++) < plan_.tasks.size();) {
      const bool is_done = attempt(post, index);
      for (Post& other : posts_) {
        if (is_done || &other == &post || other.has_failed || !attempt(other, index)) continue;
        post.has_failed = true;
        const std::scoped_lock lock(mutex_);
        ++notes_[fmt::format("{} failed, and the others did its share: {}",
                             post.station.targets.front().name(), outcomes_[index].failure)]
              .second;
        break;
      }
      show_progress(index, 1);
    }
  }

  bool attempt(Post& post, size_t index) {
    const FileTask& task = plan_.tasks[index];
    Outcome& outcome = outcomes_[index];
    try {
      const double start = now_seconds();
      std::error_code told_when_writing;
      create_directories(task.output.parent_path(), told_when_writing);
      refuse_overwriting({task.input, job_.model}, task.output);
      outcome.record =
          run_file(workshop_, post.station, task, [&](double done) { show_progress(index, done); });
      outcome.record->seconds = now_seconds() - start;
      post.pixels += outcome.record->input_pixels;
    } catch (const UsageError&) {
      next_ = plan_.tasks.size();
      throw;
    } catch (const Error& error) {
      if (outcome.failure.empty()) outcome.failure = error.what();
    }
    return outcome.record.has_value();
  }

  void show_progress(size_t index, double done) {
    const std::scoped_lock lock(mutex_);
    done_ = std::max(done_,
                     (static_cast<double>(index) + done) / static_cast<double>(plan_.tasks.size()));
    if (job_.on_progress) job_.on_progress(done_);
  }

  records::RunRecord summary() {
    records::RunRecord total{.model = job_.model,
                             .input = job_.input,
                             .output = job_.output,
                             .threads = job_.threads,
                             .memory_limit_bytes = job_.memory_bytes};
    records::RunRecord::Folder folder{.existing = plan_.existing, .not_images = plan_.not_images};
    for (size_t i = 0; i < outcomes_.size(); ++i) {
      if (!outcomes_[i].record) {
        folder.failed.emplace_back(plan_.tasks[i].input, outcomes_[i].failure);
        continue;
      }
      const records::RunRecord& own = folder.done.emplace_back(*outcomes_[i].record);
      add_to(total, own);
      total.method = own.method;
      if (!contains(total.target, own.target))
        total.target.append(total.target.empty() ? "" : "+").append(own.target);
      for (const std::string& note : own.notes)
        ++notes_.try_emplace(note, own.input, 0).first->second.second;
    }
    for (const auto& [note, files] : notes_) {
      const std::string others =
          files.second > 1 ? fmt::format(" and {} more", files.second - 1) : "";
      total.notes.push_back(
          files.first.empty() ? note : fmt::format("{}{}: {}", files.first, others, note));
    }
    for (const Post& post : posts_) {
      if (posts_.size() > 1)
        total.shares.emplace_back(post.station.targets.front().text(),
                                  post.pixels / std::max(1.0, total.input_pixels));
    }
    total.folder = std::move(folder);
    return total;
  }

  const Job& job_;
  FolderPlan plan_;
  int lanes_;  // The files under way at each post.
  Workshop workshop_;
  std::deque<Post> posts_;
  std::vector<Outcome> outcomes_;
  std::atomic<size_t> next_{0};
  std::mutex mutex_;
  double done_ = 0;
  std::map<std::string, std::pair<std::string, int>>
      notes_;  // Each with its first file, and their number.
};

}  // namespace

records::RunRecord run_job(const Job& job) {
  std::error_code is_missing;
  if (is_directory(job.input, is_missing)) return FolderRun(job).run();
  FileTask task{job.input, job.output, job.wishes.further_images};
  if (is_directory(job.output, is_missing) && !image::find_format(job.output)) {
    task.output /= output_name(job.input, job.wishes);
  } else if (job.wishes.extension || !job.wishes.suffix.empty()) {
    throw UsageError("--format and --suffix name the outputs in a folder, and {} is none",
                     job.output.string());
  }
  std::vector<fs::path> inputs = task.further_images;
  inputs.insert(inputs.end(), {job.input, job.model});
  refuse_overwriting(inputs, task.output);
  image::format_for(task.output);
  if (job.wishes.skips_existing && exists(task.output, is_missing)) {
    return {.model = job.model,
            .input = job.input,
            .output = task.output,
            .folder = records::RunRecord::Folder{.existing = {job.input}}};
  }
  Workshop workshop(job, false, 0);
  Station station{job.targets, job.threads};
  return run_file(workshop, station, task, job.on_progress);
}

}  // namespace flatout::pipeline
