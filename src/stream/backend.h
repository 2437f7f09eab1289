#pragma once

#include "core/budget.h"
#include "core/pixels.h"
#include "graph/network.h"
#include "stream/schedule.h"
#include "stream/store.h"

// What a kind of processor gives to the streaming engine. It owns its step size, its buffers and
// its kernels; passes, rectangles and the order of rows are the same for all.
namespace flatout::stream {

// Streams rectangles of one framed image through its network.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual const Stages& stages() const = 0;
  virtual std::span<const Traits> traits() const = 0;
  // The memory that it takes whatever the plan. Scratch is shared by the back end's executors.
  virtual double weight_bytes() const = 0;
  virtual double scratch_bytes() const = 0;
  // The bytes that a step may write, from what keeps the processor busy down to 0.
  virtual std::vector<double> step_sizes() const = 0;

  // `area` is in the image's result.
  virtual void run(Rect area, Step step, PixelSource& source, PixelSink& sink, Store& store) = 0;

  virtual std::string kernel_name(size_t stage) const = 0;
  // The time that each stage has taken since the last call. The first call starts the clocks.
  virtual std::vector<double> take_stage_seconds() = 0;
};

// Whether a back end may lay weights out larger, so as to compute less and round more.
enum class Weights : uint8_t { kFastest, kCompact };

// For one thread at a time. It must outlive its executors.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string device_name() const = 0;
  // How many times as fast it is as its traits say.
  virtual double speed() const = 0;
  // The part of the host's budget that it may plan with, and the price of its memory.
  virtual Budget own_budget(Budget budget) const { return budget; }

  // Allocates little: the weights are loaded when the first rectangle runs.
  virtual std::unique_ptr<Executor> make_executor(const graph::Frame& frame, Weights weights) = 0;
  // Frees what it has kept for executors to come, and rings that the next plan won't count.
  virtual void drop_unused_weights() {}
  virtual void drop_large_rings() = 0;

  // The seconds of the copies to its device, and back, during `work`. A CPU has none, and skips it.
  virtual std::optional<std::array<double, 2>> time_copies(const std::function<void()>& /*work*/) {
    return std::nullopt;
  }
};

// A GPU's back end is a module, which has a function of this type and name.
struct GpuRequest {
  int index = 0;
  std::string precision;
  int threads = 1;      // That move pixels to and from its buffers.
  std::string kernels;  // How the names of the convolutions that it should prefer begin.
};
// Throws Error or UsageError.
using OpenGpu = void(const GpuRequest&, std::shared_ptr<Backend>& backend);
inline constexpr const char* kOpenGpu = "flatout_open_gpu";

}  // namespace flatout::stream
