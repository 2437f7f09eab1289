#include "measure/limits.h"

#include <fmt/ranges.h>
#include <sched.h>
#include <unistd.h>

#include "core/file.h"
#include "core/machine.h"
#include "core/shared_library.h"
#include "core/units.h"

namespace flatout::measure {

std::vector<std::string> worker_command(const Niche& niche,
                                        const std::vector<std::string>& command) {
  std::vector<std::string> words{own_library_folder() / "flatout-worker", std::to_string(getpid()),
                                 fmt::to_string(fmt::join(niche.processors, ",")),
                                 std::to_string(static_cast<int>(niche.priority))};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

void enter_niche(const std::string& processors, const std::string& priority) {
  if (!processors.empty()) {
    std::vector<int> numbers;
    for (const std::string& number : split(processors, ',')) numbers.push_back(std::stoi(number));
    keep_to_processors(numbers);
  }
  const auto wanted = static_cast<Priority>(std::stoi(priority));
  if (wanted == Priority::kUsual) return;
  const bool is_idle = wanted == Priority::kIdle;
  const sched_param level{is_idle ? 0 : 1};
  if (sched_setscheduler(0, is_idle ? SCHED_IDLE : SCHED_RR, &level) != 0)
    throw system_error(is_idle ? "idle priority" : "real-time priority", "cannot take it");
}

}  // namespace flatout::measure
