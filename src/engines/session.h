#pragma once

#include <memory>
#include <stop_token>

#include "core/error.h"
#include "engines/target.h"
#include "graph/model_file.h"
#include "records/result.h"

namespace flatout::engines {

// A call needed more memory than the session may use. The session is still good.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

// The engine has no way to run this model, and says so by design.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// A model, to be opened on a target.
struct Setup {
  graph::ModelFile model;
  Target target;
  std::vector<Dims> shapes;  // One for each input; or none, for whatever sizes come.
  bool profiled = false;

  std::optional<std::string> bytes;  // What to load instead of the file.
  // Limits on the host's memory, if above zero: for its activations, and for the whole process.
  double activation_bytes = 0;
  double process_bytes = 0;
  std::stop_token stop;
  bool is_unwatched = false;  // Nobody will compare its outputs with a reference.

  std::string precision() const { return target.precision().value_or(model.precision); }
};

// One stream of calls to a model. Sessions may run side by side; each is for one thread at a time.
// All members throw Error.
class Session {
 public:
  virtual ~Session() = default;

  // In the file's order. The session keeps them for the calls that follow, and those that read ONNX
  // see later changes to float32 ones.
  virtual void set_inputs(const Tensors& inputs) = 0;
  // From inputs in the host's memory to outputs there. Also throws OutOfMemory and Cancelled.
  virtual void run() = 0;
  // Those of the last call, valid until the next.
  virtual Tensors outputs() = 0;

  // These need a call to have run, and may run more.
  virtual records::Placement placement() = 0;
  virtual records::Copies copies() { return {}; }
  // The layers of `calls` further calls. Once, and only if the setup was `profiled`.
  virtual std::vector<records::Layers> profile(int calls) = 0;
};

using Sessions = std::vector<std::unique_ptr<Session>>;

// What each engine's folder gives to engines.cpp.
struct Engine {
  std::string_view name;
  std::vector<graph::Format> formats;
  // Its usual targets, and any others that it finds. Doesn't throw.
  records::Devices (*devices)();
  // Throws UsageError for a device or an option that can't exist.
  void (*check)(const Target&);
  // Opens its libraries, once. Throws Error with the loader's reason and the remedy.
  void (*load)(const Target&);
  // One session for each of the target's streams.
  Sessions (*open)(const Setup&);
  // The same settings in the engine's own terms, as lines of code or commands.
  std::vector<std::string> (*recipe)(const Setup&);
};

}  // namespace flatout::engines
