#include "core/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

namespace flatout {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> with_inherited(const std::vector<std::string>& variables) {
  std::vector<std::string> all = variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    const auto replaces = [&](const std::string& given) { return given.starts_with(name); };
    if (std::ranges::none_of(variables, replaces)) all.emplace_back(*entry);
  }
  return all;
}

// Above the numbers that the child's descriptors will have, so that no dup2 overwrites its source.
File moved_up(int descriptor) { return File(fcntl(descriptor, F_DUPFD_CLOEXEC, 10)); }

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command,
                           const std::vector<std::string>& variables, const File& channel)
    : output_(moved_up(File(memfd_create("output", MFD_CLOEXEC)).descriptor())) {
  const File own_channel = moved_up(channel.descriptor());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, own_channel.descriptor(), kChannel);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const int failure =
      posix_spawnp(&id_, command.front().c_str(), &actions, &attributes,
                   pointers_to(command).data(), pointers_to(with_inherited(variables)).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) throw system_error(command.front(), "cannot start it");
}

void ChildProcess::suspend() const {
  if (status_) return;
  kill(-id_, SIGSTOP);
  siginfo_t info{};
  waitid(P_PID, id_, &info, WSTOPPED | WEXITED | WNOWAIT);
}

void ChildProcess::resume() const {
  if (!status_) kill(-id_, SIGCONT);
}

int ChildProcess::end() {
  if (!status_) {
    kill(-id_, SIGKILL);
    status_ = 0;
    waitpid(id_, &*status_, 0);
  }
  return *status_;
}

std::string ChildProcess::output(int64_t most_bytes) const {
  const int64_t size = output_.size();
  return output_.read_at(std::max<int64_t>(0, size - most_bytes), std::min(size, most_bytes));
}

void ChildProcess::forget_output(int64_t kept_bytes) const {
  if (const int64_t old = output_.size() - kept_bytes; old > 0)
    fallocate(output_.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, old);
}

std::string describe_exit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  }
  if (WTERMSIG(wait_status) == SIGKILL) return "was killed, perhaps by the system for its memory";
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the texts of real signals are constant.
  return fmt::format("crashed ({})", strsignal(WTERMSIG(wait_status)));
}

std::pair<File, File> connected_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_error("a worker", "cannot connect to it");
  }
  return {File(ends[0]), File(ends[1])};
}

}  // namespace flatout
