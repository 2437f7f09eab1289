#include "tune/live_laboratory.h"

#include "core/clock.h"
#include "measure/profiler.h"

namespace flatout::tune {

class LiveLaboratory::LiveTrial : public Trial {
 public:
  explicit LiveTrial(measure::Candidate candidate) : candidate_(std::move(candidate)) {}

  measure::Candidate& candidate() { return candidate_; }
  records::Result& result() override { return candidate_.result(); }
  measure::Runner runner() override { return candidate_.runner(); }

 private:
  measure::Candidate candidate_;
};

LiveLaboratory::LiveLaboratory(Setting setting)
    : setting_(std::move(setting)), budget_seconds_(setting_.deadline - now_seconds()) {
  observer_.start();
}

measure::Candidate LiveLaboratory::candidate_for(const Point& point) {
  measure::Workload* workload = setting_.workloads.at(point.model);
  if (point.tile) {
    const std::pair key(point.model, *point.tile);
    if (!resized_.contains(key)) resized_.emplace(key, workload->resized(*point.tile));
    workload = &resized_.at(key);
    workload->limit_activations(setting_.tile_activation_bytes);
  }
  const records::Load closed{point.target.streams() > 1 ? records::Load::Kind::kSaturated
                                                        : records::Load::Kind::kSingle};
  return {*workload, point.target.name(), point.target, point.batch,
          point.load.has_rate() ? point.load : closed};
}

std::unique_ptr<Trial> LiveLaboratory::start(const Point& point) {
  if (setting_.on_progress)
    setting_.on_progress("trying " + point.target.text(), 1 - seconds_left() / budget_seconds_);
  observer_.look();
  auto trial = std::make_unique<LiveTrial>(candidate_for(point));
  trial->candidate().open({.tolerance = setting_.tolerance,
                           .original = setting_.workloads.front(),
                           .check_seconds = 0.05,
                           .warm_up_seconds = 0.1});
  if (trial->result().error.empty()) has_result_ = true;
  last_bytes_ = trial->result().peak_rss_bytes;
  return trial;
}

std::optional<records::Profile> LiveLaboratory::profile(const Point& point) {
  try {
    return measure::take_profile(candidate_for(point), 0.2);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

double LiveLaboratory::seconds_left() const { return setting_.deadline - now_seconds(); }

bool LiveLaboratory::has_room() const { return available_memory_bytes() > 4 * last_bytes_; }

records::Conditions LiveLaboratory::conditions() {
  observer_.stop();
  return observer_.conditions();
}

}  // namespace flatout::tune
