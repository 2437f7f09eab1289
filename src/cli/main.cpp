#include "cli/commands.h"
#include "cli/interrupts.h"
#include "cli/output.h"

int main(int argc, char** argv) {
  using namespace flatout::cli;
  try {
    return dispatch({run_command(), inspect_command(), devices_command(), bench_command(),
                     tune_command(), mix_command(), explain_command()},
                    argc, argv);
  } catch (const flatout::Cancelled&) {
    die_of_interrupt();
  } catch (const flatout::UsageError& error) {
    say(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    say("the system ran out of memory; a lower --memory may help");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return kFailed;
}
