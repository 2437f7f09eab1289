#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/file.h"

namespace flatout {

// A spawned program in a process group of its own, so that the terminal's Ctrl-C doesn't reach it.
// The whole group is killed with this object.
class ChildProcess {
 public:
  // Where the child finds `channel`.
  static constexpr int kChannel = 3;

  // `variables` are NAME=VALUE, and are added to this process's own. Throws Error.
  ChildProcess(const std::vector<std::string>& command, const std::vector<std::string>& variables,
               const File& channel);
  ~ChildProcess() { end(); }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  pid_t id() const { return id_; }
  // Returns when none of its threads runs any more.
  void suspend() const;
  void resume() const;

  // Kills it if it still runs, and returns its wait status.
  int end();
  // The end of what it wrote to its standard output and error.
  std::string output(int64_t most_bytes = 1 << 16) const;
  // Frees the memory of all but the end of that.
  void forget_output(int64_t kept_bytes) const;

 private:
  File output_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

// "crashed (Segmentation fault)", "exited with status 3".
std::string describe_exit(int wait_status);

// For a channel. Throws Error.
std::pair<File, File> connected_sockets();

}  // namespace flatout
