#pragma once

#include <variant>

#include "engines/session.h"
#include "records/result.h"

// What a worker is asked, and what it answers.
namespace flatout::measure::messages {

struct ListDevices {
  std::string engine;
  using Reply = records::Devices;
};

struct Open {
  graph::ModelFile model;
  engines::Target target;
  std::vector<Dims> shapes;
  std::vector<std::optional<size_t>> batch_axes;
  bool profiled = false;
  double activation_bytes = 0;
  struct Reply {
    double load_seconds = 0;
    double compile_seconds = 0;
  };
};

// Once on every stream. The inputs stay for the requests that follow.
struct Call {
  Tensors inputs;
  struct Reply {
    double seconds = 0;
    Tensors outputs;
  };
};

struct Locate {
  struct Reply {
    records::Placement placement;
    records::Copies copies;
  };
};

struct RunBlock {
  records::Load load;
  int64_t batch = 1;
  double seconds = 0;
  using Reply = records::Block;
};

struct Profile {
  int calls = 0;
  struct Reply {
    double call_seconds = 0;
    std::vector<records::Layers> calls;
  };
};

using Request = std::variant<ListDevices, Open, Call, Locate, RunBlock, Profile>;

// Comes first. A failure is followed by its message instead of the reply.
enum class Status : uint8_t { kDone, kFailed, kUnsupported, kOutOfMemory };

}  // namespace flatout::measure::messages
