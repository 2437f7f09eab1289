#include "engines/shared/crew.h"

#include "core/machine.h"
#include "engines/engines.h"
#include "engines/native/runner.h"

namespace flatout::engines::shared {

bool CoreCount::admits(const Target& target, int threads) {
  if (target.device != "cpu") return true;
  if (taken_ > 0 && taken_ + threads > usable_cores()) return false;
  taken_ += threads;
  return true;
}

// A trial between engines on the same cores costs more than a wrong guess loses.
std::vector<Target> in_order_of_promise(std::vector<Target> targets,
                                        const graph::Network& network) {
  std::ranges::stable_sort(targets, {}, [&](const Target& target) {
    if (target.engine == "native") return native::obstacle(network) ? 3 : 0;
    return target.engine == "ort" && target.device == "cpu" ? 2 : 1;
  });
  return targets;
}

Crew::Crew(const ImageJob& job, const std::vector<Target>& targets)
    : network_(job.network), job_{network_, job.image,  job.source, job.target, job.threads,
                                  job.tile, job.budget, job.stop,   {},         job.extras} {
  for (const Target& target : in_order_of_promise(targets, network_))
    hands_.push_back({target, target.threads().value_or(job.threads)});
}

std::vector<Hand*> Crew::side_by_side() {
  std::vector<Hand*> fitting;
  CoreCount cores;
  for (Hand& hand : hands_) {
    if (cores.admits(hand.target, hand.threads)) fitting.push_back(&hand);
  }
  return fitting;
}

void Crew::divide_memory(double held_bytes, double share) {
  held_bytes_ = held_bytes;
  share_ = share;
}

void Crew::start_afresh() {
  divide_memory(0, 1);
  job_.extras.keepsakes->clear();
  for (Hand& hand : hands_) hand = {hand.target, hand.threads};
  failures_.clear();
  causes_.clear();
}

template <class Work>
bool Crew::attempt(Hand& hand, const Work& work) {
  try {
    work();
    return true;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (causes_.empty()) first_failure_ = std::current_exception();
    causes_.emplace_back(hand.target.name(), error.what());
    failures_.push_back(fmt::format("{} failed, and the others did its share: {}",
                                    hand.target.name(), error.what()));
    hand.has_failed = true;
    return false;
  }
}

bool Crew::open(Hand& hand) {
  if (hand.has_failed || hand.runner) return !hand.has_failed;
  ImageJob job = job_;
  job.target = hand.target;
  job.threads = hand.threads;
  auto& own = job_.extras.keepsakes->at<Keepsakes>(std::to_string(&hand - hands_.data()));
  if (!own) own = std::make_shared<Keepsakes>();
  job.extras.keepsakes = own;
  job.budget = [&](const Shape& result) {
    Budget budget = job_.budget(result);
    budget.bytes = (budget.bytes - held_bytes_) * share_;
    return budget;
  };
  return attempt(hand, [&] { hand.runner = make_image_runner(job); });
}

bool Crew::work(Hand& hand, Rect area, PixelSink& sink) {
  const double pixels = pixels_of(area);
  return pixels == 0 || attempt(hand, [&] {
           hand.runner->run_area(area, sink);
           hand.done_pixels += pixels;
         });
}

// One cause for all is the image's or the model's, and is told as it is.
void Crew::give_up() const {
  const auto is_as_first = [&](const auto& each) { return each.second == causes_.front().second; };
  if (std::ranges::all_of(causes_, is_as_first)) std::rethrow_exception(first_failure_);
  std::string message = "every target failed";
  for (const auto& [target, cause] : causes_) message += fmt::format("; {}: {}", target, cause);
  throw Error("{}", message);
}

Hand& Crew::best() {
  while (true) {
    Hand& hand = *std::ranges::max_element(hands_, {}, [](const Hand& each) {
      return each.has_failed ? -1 : each.pace.work_per_second;
    });
    if (hand.has_failed) give_up();
    if (open(hand)) return hand;
  }
}

}  // namespace flatout::engines::shared
