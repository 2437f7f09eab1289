#pragma once

#include "core/child_process.h"
#include "measure/limits.h"

namespace flatout::measure {

// Someone else's program. A worker watches over it, so that it and all that it starts end with this
// object, or with this process, however that ends.
class Program {
 public:
  // What the watching worker sends back.
  struct Ending {
    int wait_status = 0;
    int start_error = 0;  // errno, if it could not be started.
    double seconds = 0;
    int64_t peak_rss_bytes = 0;
  };

  // No shell reads `command`.
  Program(const std::vector<std::string>& command, const Limits& limits);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // Nothing if it still runs after that long. Throws Cancelled, and Error if it never started.
  std::optional<Ending> wait(double seconds);
  // Also throws Error if it takes longer than the limit or too much memory. `hint` ends that
  // message.
  Ending finish(double usual_limit_seconds, std::string_view hint = " (--timeout)");
  // Keeps it running until `stop`. Throws Error if it ends sooner.
  void run_until(const std::stop_token& stop);

  std::string output() const;
  // "NAME crashed (Aborted), after: its last line".
  Error failure(const Ending& ending, std::string_view last_words = "") const;

 private:
  Program(const std::vector<std::string>& command, Limits limits, std::pair<File, File> sockets);

  std::string name_;
  Limits limits_;
  File channel_;
  ChildProcess watcher_;
};

// The watching worker's side. Returns when the command has ended, or the channel has closed, and
// none of its descendants is left.
void watch_over(char** command);

}  // namespace flatout::measure
