#include "measure/worker.h"

#include "core/clock.h"
#include "core/machine.h"
#include "core/units.h"
#include "engines/library.h"
#include "measure/wire.h"

namespace flatout::measure {
using messages::Status;

Worker::Worker(Limits limits) : Worker(std::move(limits), connected_sockets()) {}

Worker::Worker(Limits limits, std::pair<File, File> sockets)
    : limits_(std::move(limits)),
      process_(worker_command(limits_.niche), {"TMPDIR=" + scratch_.value().path().string()},
               sockets.second),
      channel_(std::move(sockets.first), [this] { watch(); }) {}

template <class Request>
typename Request::Reply Worker::ask(const Request& request, std::string_view doing,
                                    double usual_limit_seconds) {
  doing_ = doing;
  limit_seconds_ = limits_.timeout_seconds.value_or(usual_limit_seconds);
  if constexpr (std::is_same_v<Request, messages::RunBlock>) {
    // It needs no files any more, and SIGKILL would leave the folder.
    scratch_.reset();
    // Waiting for a call that isn't due is no hang.
    const double rate = request.load.items_per_second;
    limit_seconds_ +=
        request.seconds + (rate > 0 ? 30 * static_cast<double>(request.batch) / rate : 0);
  }
  waited_seconds_ = 0;
  last_look_ = now_seconds();
  if (limits_.stop.stop_requested()) throw Cancelled();
  try {
    process_.resume();
    send(channel_, messages::Request(request));
    const auto status = receive<Status>(channel_);
    if (status == Status::kDone) {
      auto reply = receive<typename Request::Reply>(channel_);
      process_.suspend();
      check_memory();
      return reply;
    }
    const auto message = receive<std::string>(channel_);
    if (status == Status::kUnsupported) throw engines::Unsupported("{}", message);
    if (status == Status::kOutOfMemory) throw engines::OutOfMemory("{}", message);
    throw Error("{}", message);
  } catch (const Disconnected&) {
    throw last_words();
  } catch (const Error&) {
    process_.end();
    throw;
  }
}

template messages::Open::Reply Worker::ask(const messages::Open&, std::string_view, double);
template messages::Call::Reply Worker::ask(const messages::Call&, std::string_view, double);
template messages::Locate::Reply Worker::ask(const messages::Locate&, std::string_view, double);
template messages::RunBlock::Reply Worker::ask(const messages::RunBlock&, std::string_view, double);
template messages::Profile::Reply Worker::ask(const messages::Profile&, std::string_view, double);

void Worker::watch() {
  if (limits_.stop.stop_requested()) throw Cancelled();
  check_memory();
  // The time that this process spent stopped, after Ctrl-Z, is not the worker's.
  const double now = now_seconds();
  waited_seconds_ += std::min(now - std::exchange(last_look_, now), 1.0);
  if (waited_seconds_ > limit_seconds_) {
    throw Error("gave no answer for {} while {} (--timeout)", format_seconds(limit_seconds_),
                doing_);
  }
}

void Worker::check_memory() {
  peak_rss_bytes_ = std::max(peak_rss_bytes_, peak_resident_bytes(process_.id()));
  if (peak_rss_bytes_ <= limits_.memory_bytes) return;
  throw Error("took more than {} of memory while {} (--memory)",
              format_bytes(static_cast<double>(limits_.memory_bytes)), doing_);
}

Error Worker::last_words() {
  const std::string fate = describe_exit(process_.end());
  std::vector<std::string> lines = split(process_.output(), '\n');
  std::erase_if(lines,
                [](const std::string& line) { return line.empty() || line.starts_with("INFO"); });
  return Error("{} while {}{}", fate, doing_,
               lines.empty() ? "" : ", after: " + engines::without_source_places(lines.back()));
}

records::Devices find_devices(std::span<const engines::Engine> engines, const Limits& limits) {
  records::Devices all;
  for (const engines::Engine& engine : engines) {
    const std::string name(engine.name);
    Worker worker(limits);
    try {
      const auto found = worker.ask(messages::ListDevices{name}, "looking for devices", 60);
      all.insert(all.end(), found.begin(), found.end());
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      all.push_back({.target = name + ":cpu", .missing = error.what()});
    }
  }
  return all;
}

}  // namespace flatout::measure
