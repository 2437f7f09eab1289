#pragma once

#include "cli/command_line.h"
#include "core/error.h"
#include "flatout/flatout.h"

namespace flatout::api {

// Throws UsageError.
void give_options(const std::vector<cli::Argument>& arguments, const Options& options);

// Turns our own exceptions into the one that callers know.
template <class Work>
auto for_caller(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const Cancelled& error) {
    throw Failure(Failure::Kind::kCancelled, error.what());
  } catch (const UsageError& error) {
    throw Failure(Failure::Kind::kWrongUsage, error.what());
  } catch (const Error& error) {
    throw Failure(Failure::Kind::kFailed, error.what());
  } catch (const std::system_error& error) {
    throw Failure(Failure::Kind::kFailed, error.what());
  }
}

}  // namespace flatout::api
