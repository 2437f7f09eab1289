#include "engines/shared/crew.h"

#include "core/clock.h"
#include "engines/engines.h"

namespace flatout::engines::shared {

Crew::Crew(const ImageJob& job, const std::vector<Target>& targets)
    : network_(job.network), job_{network_,    job.image, job.source, job.target,
                                  job.threads, job.tile,  job.budget, job.stop} {
  hands_.reserve(targets.size());
  for (const Target& target : targets)
    hands_.push_back({target, target.threads().value_or(job.threads)});
  std::ranges::stable_partition(hands_,
                                [](const Hand& hand) { return hand.target.engine == "native"; });
}

void Crew::divide_memory(double held_bytes, double share) {
  held_bytes_ = held_bytes;
  share_ = share;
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
    if (!first_failure_) first_failure_ = std::current_exception();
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
  job.budget = [&](const Shape& result) {
    Budget budget = job_.budget(result);
    budget.bytes = (budget.bytes - held_bytes_) * share_;
    return budget;
  };
  return attempt(hand, [&] { hand.runner = make_image_runner(job); });
}

bool Crew::work(Hand& hand, Rect area, PixelSink& sink) {
  const double pixels = Shape{1, {area[kY].size(), area[kX].size()}}.pixels();
  return pixels == 0 || attempt(hand, [&] {
           const double rate = pixels / seconds_taken([&] { hand.runner->run_area(area, sink); });
           // A scrap is mostly halo, and says little.
           if (pixels > hand.timed_pixels / 2)
             std::tie(hand.pixels_per_second, hand.timed_pixels) = std::pair(rate, pixels);
           hand.done_pixels += pixels;
         });
}

Hand& Crew::best() {
  while (true) {
    Hand& hand = *std::ranges::max_element(
        hands_, {}, [](const Hand& each) { return each.has_failed ? -1 : each.pixels_per_second; });
    if (hand.has_failed) std::rethrow_exception(first_failure_);
    if (open(hand)) return hand;
  }
}

}  // namespace flatout::engines::shared
