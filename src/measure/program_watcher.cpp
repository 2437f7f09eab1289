#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <sstream>

#include "core/clock.h"
#include "measure/program.h"

namespace flatout::measure {
namespace {

void signal_children(int signal) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line, '\0');
    // "PID (NAME) STATE PARENT", where the name may hold anything.
    pid_t id = 0;
    pid_t parent = 0;
    char state = 0;
    std::istringstream(line) >> id;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
    if (id > 0 && parent == getpid()) kill(id, signal);
  }
}

// Orphans come to this process, even those that left its session, so each round gets a generation.
void end_descendants() {
  // A recorder must close its files.
  constexpr double kGraceSeconds = 1;
  if (waitpid(-1, nullptr, WNOHANG) < 0) return;
  signal_children(SIGTERM);
  for (const double end = now_seconds() + kGraceSeconds;
       now_seconds() < end && waitpid(-1, nullptr, WNOHANG) >= 0;)
    usleep(2000);
  while (waitpid(-1, nullptr, WNOHANG) >= 0) {
    signal_children(SIGKILL);
    waitpid(-1, nullptr, 0);
  }
}

void await_ending(pid_t child, const File& signals, Program::Ending& ending) {
  std::array<pollfd, 2> sources{{{signals.descriptor(), POLLIN}, {ChildProcess::kChannel, POLLIN}}};
  while (poll(sources.data(), sources.size(), -1) < 0 || sources[1].revents == 0) {
    signalfd_siginfo signal{};
    if (read(signals.descriptor(), &signal, sizeof(signal)) > 0 && signal.ssi_signo != SIGCHLD)
      break;
    rusage usage{};
    for (pid_t ended = 0; (ended = wait4(-1, &ending.wait_status, WNOHANG, &usage)) > 0;) {
      if (ended != child) continue;

      ending.peak_rss_bytes = usage.ru_maxrss * 1024;
      return;
    }
  }
  ending.wait_status = SIGKILL;
}

}  // namespace

void watch_over(char** command) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  fcntl(ChildProcess::kChannel, F_SETFD, FD_CLOEXEC);
  sigset_t watched;
  sigemptyset(&watched);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &watched);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&watched, signal);
  pthread_sigmask(SIG_BLOCK, &watched, nullptr);
  const File signals(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));

  Program::Ending ending;
  ending.seconds = seconds_taken([&] {
    pid_t child = 0;
    ending.start_error = posix_spawnp(&child, command[0], nullptr, &attributes, command, environ);
    if (ending.start_error == 0) await_ending(child, signals, ending);
  });
  posix_spawnattr_destroy(&attributes);
  end_descendants();
  send(ChildProcess::kChannel, &ending, sizeof(ending), MSG_NOSIGNAL);
}

}  // namespace flatout::measure
