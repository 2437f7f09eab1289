#pragma once

#include "core/child_process.h"
#include "core/machine.h"
#include "core/scratch_folder.h"
#include "measure/channel.h"
#include "measure/limits.h"
#include "measure/messages.h"

namespace flatout::measure {

// An engine in a process of its own, which is suspended between requests. It ends with this object,
// or with the thread that made this.
class Worker {
 public:
  explicit Worker(Limits limits);

  // `doing` is for messages: "loading the model". Throws Cancelled, Unsupported, OutOfMemory or
  // Error, also for a crash or a hang; the worker is then of no more use.
  template <class Request>
  typename Request::Reply ask(const Request& request, std::string_view doing,
                              double usual_limit_seconds);

  double cpu_seconds() const { return flatout::cpu_seconds(process_.id()); }
  int64_t peak_rss_bytes() const { return peak_rss_bytes_; }

 private:
  Worker(Limits limits, std::pair<File, File> sockets);
  void watch();
  void check_memory();
  Error last_words();

  Limits limits_;
  std::optional<ScratchFolder> scratch_{std::in_place};
  ChildProcess process_;
  Channel channel_;
  std::string doing_;
  double limit_seconds_ = 0;
  double waited_seconds_ = 0;
  double last_look_ = 0;
  int64_t peak_rss_bytes_ = 0;
};

// What each of these engines finds, asked in a worker so that a broken driver costs one row.
records::Devices find_devices(std::span<const engines::Engine> engines, const Limits& limits);

}  // namespace flatout::measure
