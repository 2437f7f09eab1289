#pragma once

#include <thread>

#include "commands/tune.h"
#include "tune/live_laboratory.h"
#include "tune/trials.h"

// What tuning for tensors and tuning for an image have in common.
namespace flatout::commands {

// A field of models and targets, with trials on it that stop at the end of the budget.
class Tuning {
 public:
  Tuning(const TuneOptions& options, double start_seconds, bool is_for_tiles = false);

  Field& field() { return *field_; }
  tune::Trials& trials() { return trials_; }
  double budget_seconds() const { return budget_seconds_; }
  // The thread counts that the options and the machine allow, in rising order.
  std::vector<int64_t> thread_counts() const;
  // Each entry of the field, in each precision that is allowed. Those on the CPU come first.
  tune::Points families() const;

  // Runs `work`, and returns early if the user or the budget stops it. The first marks the record.
  void attempt(records::TuneRecord& record, const std::function<void()>& work);
  // Adds the findings that need no experiment, ranks all findings, and sets any failure.
  void finish(records::TuneRecord& record, const std::filesystem::path& model);

 private:
  tune::LiveLaboratory::Setting open_field(bool is_for_tiles);
  void watch_budget(const std::stop_token& ended);

  TuneOptions options_;
  double start_seconds_;
  double budget_seconds_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_users_stop_;
  std::optional<Field> field_;
  tune::LiveLaboratory laboratory_;
  tune::Trials trials_{laboratory_};
  std::jthread watcher_;
};

// `result`'s settings, for `model` on this machine.
records::Plan plan_of(const records::Result& result, const std::filesystem::path& model);

// Nothing unless the options ask for the tiles of an image, and the model can be tiled.
std::optional<records::TuneRecord> tune_tiles(const TuneOptions& options, double start_seconds);

}  // namespace flatout::commands
