#include "measure/program.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/units.h"

namespace flatout::measure {
namespace {

constexpr int64_t kKeptOutput = 32 * kMegabyte;

bool has_news(const File& channel, double seconds) {
  pollfd entry{channel.descriptor(), POLLIN};
  return poll(&entry, 1, static_cast<int>(1e3 * seconds)) > 0;
}

}  // namespace

Program::Program(const std::vector<std::string>& command, const Limits& limits)
    : Program(command, limits, connected_sockets()) {}

Program::Program(const std::vector<std::string>& command, Limits limits,
                 std::pair<File, File> sockets)
    : name_(std::filesystem::path(command.front()).filename()),
      limits_(std::move(limits)),
      channel_(std::move(sockets.first)),
      watcher_(worker_command(limits_.niche, command), {}, sockets.second) {}

Program::~Program() {
  shutdown(channel_.descriptor(), SHUT_WR);
  has_news(channel_, 2);
}

std::optional<Program::Ending> Program::wait(double seconds) {
  constexpr double kLookSeconds = 0.05;
  // Counted in looks, so that time spent stopped, after Ctrl-Z, is not the program's.
  for (double waited = 0; !has_news(channel_, kLookSeconds);) {
    if (limits_.stop.stop_requested()) throw Cancelled();
    watcher_.forget_output(kKeptOutput);
    waited += kLookSeconds;
    if (waited >= seconds) return std::nullopt;
  }
  Ending ending;
  if (recv(channel_.descriptor(), &ending, sizeof(ending), MSG_WAITALL) != sizeof(ending))
    throw failure({watcher_.end()});
  errno = ending.start_error;
  if (ending.start_error != 0) throw system_error(name_, "cannot start it");
  return ending;
}

Program::Ending Program::finish(double usual_limit_seconds, std::string_view hint) {
  const double limit = limits_.timeout_seconds.value_or(usual_limit_seconds);
  const auto ending = wait(limit);
  if (!ending) throw Error("{} did not end within {}{}", name_, format_seconds(limit), hint);
  if (ending->peak_rss_bytes > limits_.memory_bytes) {
    throw Error("{} took more than {} of memory (--memory)", name_,
                format_bytes(static_cast<double>(limits_.memory_bytes)));
  }
  return *ending;
}

void Program::run_until(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (const auto ending = wait(0))
      throw Error("{}, though it was to keep running", failure(*ending).what());
  }
}

std::string Program::output() const { return watcher_.output(kKeptOutput); }

Error Program::failure(const Ending& ending, std::string_view last_words) const {
  std::vector<std::string> lines = split(last_words.empty() ? watcher_.output() : last_words, '\n');
  std::erase(lines, "");
  return Error("{} {}{}", name_, describe_exit(ending.wait_status),
               lines.empty() ? "" : ", after: " + lines.back().substr(0, 300));
}

}  // namespace flatout::measure
