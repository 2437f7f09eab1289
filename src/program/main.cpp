#include <iostream>

#include "cli/commands.h"
#include "core/error.h"
#include "program/dispatch.h"
#include "program/interrupts.h"
#include "report/progress_bar.h"
#include "report/text.h"

namespace flatout::cli {
namespace {

class Terminal : public Front {
 public:
  bool owns_process() const override { return true; }
  std::stop_token stop_token(const std::string& last_words) override {
    return stop_on_interrupt(line_of(last_words));
  }

  void show_progress(std::string_view doing, double done) override {
    if (!bar_) bar_.emplace();
    doing.empty() ? bar_->show(done) : bar_->show(doing, done);
  }
  void say(std::string_view message) override {
    bar_.reset();
    std::cerr << line_of(message);
  }
  void print(const std::string& result) override {
    bar_.reset();
    std::cout << result << std::flush;
    if (!std::cout) throw Error("cannot write to standard output");
  }

 private:
  static std::string line_of(std::string_view message) {
    return "flatout: " + report::printable(message) + '\n';
  }

  std::optional<report::ProgressBar> bar_;
};

}  // namespace
}  // namespace flatout::cli

int main(int argc, char** argv) {
  using namespace flatout::cli;
  try {
    Terminal terminal;
    return dispatch(all_commands(), terminal, argc, argv);
  } catch (const flatout::Cancelled&) {
    die_of_interrupt();
  } catch (const flatout::UsageError& error) {
    Terminal().say(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    Terminal().say("the system ran out of memory; a lower --memory may help");
  } catch (const std::exception& error) {
    Terminal().say(error.what());
  }
  return kFailed;
}
