// flatout-worker PARENT PROCESSORS PRIORITY [COMMAND...]: answers the requests of
// measure/messages.h, or watches over a command, until its parent goes.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "core/child_process.h"
#include "core/clock.h"
#include "engines/engines.h"
#include "engines/routes.h"
#include "measure/load_driver.h"
#include "measure/program.h"
#include "measure/wire.h"

namespace flatout::measure {
namespace {

using messages::Status;

class Server {
 public:
  static records::Devices answer(const messages::ListDevices& request) {
    return std::ranges::find(engines::all_engines(), request.engine, &engines::Engine::name)
        ->devices();
  }

  messages::Open::Reply answer(const messages::Open& request) {
    engines::Setup setup{request.model, request.target, request.shapes, request.profiled};
    const engines::Engine& engine = engines::engine_of(setup.target);
    const double load_seconds = seconds_taken([&] { engine.load(setup.target); });
    setup.activation_bytes = request.activation_bytes;
    double preparing_seconds = 0;
    const double seconds = seconds_taken(
        [&] { sessions_ = engines::open_sessions(setup, request.batch_axes, preparing_seconds); });
    return {load_seconds, seconds - preparing_seconds};
  }

  messages::Call::Reply answer(const messages::Call& request) {
    std::vector<double> seconds;
    for (const auto& session : sessions_) {
      session->set_inputs(request.inputs);
      seconds.push_back(seconds_taken([&] { session->run(); }));
    }
    call_seconds_ = seconds.front();
    return {call_seconds_, sessions_.front()->outputs()};
  }

  messages::Locate::Reply answer(const messages::Locate& /*request*/) {
    return {sessions_.front()->placement(), sessions_.front()->copies()};
  }

  records::Block answer(const messages::RunBlock& request) {
    if (!driver_ || load_.kind != request.load.kind) {
      driver_.emplace(sessions_, load_ = request.load, request.batch, call_seconds_);
    }
    return driver_->run_block(request.seconds);
  }

  messages::Profile::Reply answer(const messages::Profile& request) {
    engines::Session& session = *sessions_.front();
    session.run();
    const double seconds = seconds_taken([&] { session.run(); });
    return {seconds, session.profile(request.calls)};
  }

 private:
  engines::Sessions sessions_;
  records::Load load_;
  double call_seconds_ = 0;
  std::optional<LoadDriver> driver_;
};

[[noreturn]] void serve() {
  Channel channel{File(ChildProcess::kChannel)};
  Server server;
  const auto fail = [&](Status status, const std::string& message) {
    send(channel, status, message);
  };
  while (true) {
    try {
      std::visit([&](const auto& request) { send(channel, Status::kDone, server.answer(request)); },
                 receive<messages::Request>(channel));
    } catch (const Disconnected&) {
      std::_Exit(0);
    } catch (const engines::Unsupported& error) {
      fail(Status::kUnsupported, error.what());
    } catch (const engines::OutOfMemory& error) {
      fail(Status::kOutOfMemory, error.what());
    } catch (const std::bad_alloc&) {
      fail(Status::kOutOfMemory, "ran out of memory");
    } catch (const std::exception& error) {
      fail(Status::kFailed, error.what());
    }
  }
}

}  // namespace
}  // namespace flatout::measure

int main(int argc, char** argv) {
  // This reaches a suspended or hung worker too. The parent may have gone before it was set.
  // One that watches over a command must outlive its parent, to clear up.
  constexpr int kOwnArguments = 4;
  if (argc == kOwnArguments) prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (argc < kOwnArguments || argv[1] != std::to_string(getppid())) {
    std::cerr << "flatout starts this program itself\n";
    return 2;
  }
  // If memory runs out, the system takes this process first, and keeps no dump of a crash.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  const rlimit no_dump{};
  setrlimit(RLIMIT_CORE, &no_dump);
  try {
    flatout::measure::enter_niche(argv[2], argv[3]);
    if (argc > kOwnArguments) {
      flatout::measure::watch_over(argv + kOwnArguments);
      std::_Exit(0);
    }
    // So that a paced call starts when it is due.
    prctl(PR_SET_TIMERSLACK, 1);
    flatout::measure::serve();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
