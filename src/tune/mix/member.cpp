#include "tune/mix/member.h"

#include <cstring>
#include <thread>

#include "measure/load_driver.h"
#include "measure/program.h"

namespace flatout::tune {
namespace {

using records::Block;

// A block keeps only so many of its calls.
template <class Run>
std::vector<Block> in_blocks(double seconds, const Run& run) {
  constexpr double kLongestSeconds = 2;
  const double count = std::ceil(seconds / kLongestSeconds);
  std::vector<Block> blocks;
  while (static_cast<double>(blocks.size()) < count) blocks.push_back(run(seconds / count));
  return blocks;
}

class ModelMember : public Member {
 public:
  ModelMember(const Part& part, std::optional<double> tolerance)
      : candidate_(*part.workload, part.target.name(), part.target, part.batch, part.load) {
    candidate_.open({.tolerance = tolerance,
                     .check_seconds = 0.1,
                     .warm_up_seconds = 0.3,
                     .niche = part.niche});
    candidate_.result().blocks.clear();
  }

  records::Result description() const override { return candidate_.result(); }
  std::vector<Block> measure(double seconds) override {
    candidate_.empty_queue();
    return in_blocks(seconds, [&](double each) { return candidate_.run_block(each); });
  }
  void keep_busy(const std::stop_token& stop) override { candidate_.keep_busy(stop); }
  double lead_seconds() const override { return candidate_.lead_seconds(); }

 private:
  measure::Candidate candidate_;
};

// A command that ends, as something that the load driver can call.
class CommandSession : public engines::Session {
 public:
  CommandSession(std::vector<std::string> command, measure::Limits limits)
      : command_(std::move(command)), limits_(std::move(limits)) {}

  void run() override {
    measure::Program program(command_, limits_);
    const auto ending =
        program.finish(120, " (--timeout); if it never ends, give it long_running = true");
    if (ending.wait_status != 0) throw program.failure(ending);
  }
  void set_inputs(const Tensors& /*inputs*/) override {}
  Tensors outputs() override { return {}; }
  records::Placement placement() override { return {}; }
  std::vector<records::Layers> profile(int /*calls*/) override { return {}; }

 private:
  std::vector<std::string> command_;
  measure::Limits limits_;
};

class CommandMember : public Member {
 public:
  CommandMember(Part part, measure::Limits limits)
      : part_(std::move(part)), limits_(std::move(limits)) {
    limits_.niche = part_.niche;
    sessions_.push_back(std::make_unique<CommandSession>(part_.command, limits_));
  }

  records::Result description() const override {
    return {.model = part_.command.front(),
            .target = "command",
            .settings = "command",
            .is_under_rate = part_.load.has_rate()};
  }
  std::vector<Block> measure(double seconds) override {
    if (part_.is_long_running) return {};
    measure::LoadDriver driver = make_driver(limits_.stop);
    return in_blocks(seconds, [&](double each) {
      Block block = driver.run_block(each);
      block.cpu_seconds = 0;
      return block;
    });
  }
  void keep_busy(const std::stop_token& stop) override {
    if (part_.is_long_running) return measure::Program(part_.command, limits_).run_until(stop);
    measure::LoadDriver driver = make_driver(stop);
    try {
      while (!stop.stop_requested()) driver.run_block(0.25);
    } catch (const Cancelled&) {
      if (limits_.stop.stop_requested()) throw;
    }
  }
  double lead_seconds() const override { return part_.is_long_running ? part_.lead_seconds : 0; }

 private:
  // A call that is said to be long gets no untimed one before it.
  measure::LoadDriver make_driver(const std::stop_token& stop) const {
    return {sessions_, part_.load, 1, INFINITY, stop};
  }

  Part part_;
  measure::Limits limits_;
  engines::Sessions sessions_;
};

class Hog : public Member {
 public:
  Hog(std::vector<int> processors, bool uses_memory)
      : processors_(std::move(processors)), uses_memory_(uses_memory) {}

  records::Result description() const override { return {}; }
  std::vector<Block> measure(double /*seconds*/) override { return {}; }
  void keep_busy(const std::stop_token& stop) override {
    // Together larger than any cache, or each smaller than the nearest.
    const size_t bytes =
        uses_memory_ ? std::max<size_t>(16 * kMegabyte, 256 * kMegabyte / processors_.size())
                     : 8192;
    std::vector<std::jthread> threads;
    threads.reserve(processors_.size());
    for (const int processor : processors_) {
      threads.emplace_back([=] {
        keep_to_processors({processor});
        std::vector<char> buffer(bytes);
        while (!stop.stop_requested())
          std::memmove(buffer.data(), buffer.data() + bytes / 2, bytes / 2);
      });
    }
  }
  double lead_seconds() const override { return 0.2; }

 private:
  std::vector<int> processors_;
  bool uses_memory_;
};

}  // namespace

std::unique_ptr<Member> open_member(const Part& part, const measure::Limits& limits,
                                    std::optional<double> tolerance) {
  if (part.workload == nullptr) return std::make_unique<CommandMember>(part, limits);
  return std::make_unique<ModelMember>(part, tolerance);
}

std::unique_ptr<Member> make_hog(std::vector<int> processors, bool uses_memory) {
  return std::make_unique<Hog>(std::move(processors), uses_memory);
}

}  // namespace flatout::tune
