#include "program/interrupts.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace flatout::cli {
namespace {

std::atomic<int> received{SIGINT};
std::string farewell;

}  // namespace

std::stop_token stop_on_interrupt(std::string last_words) {
  farewell = std::move(last_words);
  // Past a file size limit, write() then fails and the error can be reported.
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    // nohup has asked for SIGHUP to be ignored.
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const std::stop_source source;
  std::thread([signals, source]() mutable {
    int signal = 0;
    sigwait(&signals, &signal);
    received = signal;
    source.request_stop();
    // One operator of an engine, or one call of a codec, may run for minutes.
    constexpr timespec kPatience{.tv_sec = 3};
    sigtimedwait(&signals, nullptr, &kPatience);
    die_of_interrupt();
  }).detach();
  return source.get_token();
}

void die_of_interrupt() {
  std::fputs(farewell.c_str(), stderr);
  const int signal = received;
  std::signal(signal, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(signal);
  std::_Exit(128 + signal);
}

}  // namespace flatout::cli
