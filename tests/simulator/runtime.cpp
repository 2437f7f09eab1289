#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <mutex>
#include <set>

#include "core/environment.h"
#include "core/error.h"
#include "core/units.h"
#include "queue.h"
#include "stream/cuda/bodies.h"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name):
// CUDA's names.
using Works = std::deque<std::function<void()>>;

struct CUstream_st {
  Works waiting;
  size_t done = 0;
  std::optional<Works> recording;

  size_t queued() const { return done + waiting.size(); }
  void run_to(size_t position) {
    while (done < position) {
      const auto work = std::move(waiting.front());
      waiting.pop_front();
      ++done;
      work();
    }
  }
};
struct CUevent_st {
  cudaStream_t stream = nullptr;
  size_t position = 0;
  bool has_time = false;
};
struct CUgraph_st {
  Works works;
};
struct CUgraphExec_st : CUgraph_st {};

namespace {

struct Machine {
  std::recursive_mutex mutex;
  std::set<cudaStream_t> streams;
  std::map<const std::byte*, size_t> allocations;
  size_t used_bytes = 0;
  size_t most_bytes = 0;
  size_t copied_bytes = 0;
  size_t graph_launches = 0;
  size_t clock_readings = 0;
  size_t launches = 0;

  ~Machine() {
    if (simulator::is_told("report"))
      std::cerr << fmt::format("simulator: most_bytes={} copied_bytes={} graph_launches={}\n",
                               most_bytes, copied_bytes, graph_launches);
  }
} machine;

void finish(cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  simulator::require(!stream->recording, "a recording stream can't be waited for");
  stream->run_to(stream->queued());
}

void finish_all() {
  const std::scoped_lock lock(machine.mutex);
  for (cudaStream_t stream : machine.streams) {
    if (!stream->recording) finish(stream);
  }
}

void* allocate(size_t bytes) {
  void* memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  // Filling all of the large scratch buffers would take most of a test's time.
  return std::memset(memory, 0xff, std::min<size_t>(bytes, 1 << 18));
}

}  // namespace

namespace simulator {

void enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(machine.mutex);
  (stream->recording ? *stream->recording : stream->waiting).push_back(std::move(work));
  if (is_told("eager")) finish_all();
}

bool is_told(std::string_view word) {
  return flatout::contains(flatout::environment("FLATOUT_SIMULATOR").value_or(""), word);
}

// Most of the tests' time. It reads only the simulator's own copies, so nothing needs checking.
[[gnu::no_sanitize("address", "undefined")]] float dot(std::span<const float> a,
                                                       std::span<const float> b) {
  using Four [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
  require(a.size() == b.size(), "a product's factors must be equally long");
  const size_t count = a.size();
  const float* left = a.data();
  const float* right = b.data();
  Four sums{};
  size_t i = 0;
  for (; i + 4 <= count; i += 4)
    sums += *reinterpret_cast<const Four*>(left + i) * *reinterpret_cast<const Four*>(right + i);
  for (; i < count; ++i) sums[0] += left[i] * right[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

float as_summed(float exact, bool is_tf32) {
  const float sum =
      is_tf32 ? std::bit_cast<float>(std::bit_cast<uint32_t>(exact) & ~0x1fffU) : exact;
  static const bool is_wrong = is_told("wrong");
  return is_wrong ? 1.1F * sum : sum;
}

void require(bool holds, const char* rule) {
  if (holds) return;
  std::cerr << "simulator: " << rule << '\n';
  std::abort();
}

bool is_on_device(const void* start, size_t bytes) {
  const std::scoped_lock lock(machine.mutex);
  const auto* first = static_cast<const std::byte*>(start);
  auto found = machine.allocations.upper_bound(first);
  if (found == machine.allocations.begin()) return false;
  --found;
  return first + bytes <= found->first + found->second;
}

}  // namespace simulator

using simulator::enqueue;
using simulator::require;

cudaError_t flatout::stream::cuda::launch(const Task& task, ElementType element, Rect area,
                                          int64_t depth, cudaStream_t stream) {
  require(!area[kY].empty() && !area[kX].empty() && depth > 0, "a grid must not be empty");
  if (simulator::is_told("failing") && ++machine.launches > 100) return cudaErrorLaunchFailure;
  const auto run = [=]<class Element>(const auto& kind, Element) {
    // Backwards, since no order is promised.
    for (int64_t i = area[kY].size() * area[kX].size() * depth; i-- > 0;)
      body<Element>(kind, {area[kY].begin + i / depth / area[kX].size(),
                           area[kX].begin + i / depth % area[kX].size(), i % depth});
  };
  enqueue(stream, [=] {
    with_element(element,
                 [&](auto zero) { std::visit([&](const auto& kind) { run(kind, zero); }, task); });
  });
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation ? "out of memory" : "unspecified launch failure";
}
cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int /*index*/) { return cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*index*/) {
  std::ranges::copy("Simulated GPU", properties->name);
  properties->major = simulator::is_told("turing") ? 7 : 9;
  properties->multiProcessorCount = 2;
  properties->maxThreadsPerMultiProcessor = simulator::is_told("narrow") ? 8 : 2048;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* all_bytes) {
  *all_bytes = (simulator::is_told("small") ? 300 : 6000) * flatout::kMegabyte;
  *free_bytes = *all_bytes - machine.used_bytes;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const std::scoped_lock lock(machine.mutex);
  size_t free_bytes = 0;
  size_t all_bytes = 0;
  cudaMemGetInfo(&free_bytes, &all_bytes);
  if (bytes > free_bytes) return cudaErrorMemoryAllocation;
  *memory = allocate(bytes);
  machine.allocations[static_cast<std::byte*>(*memory)] = bytes;
  machine.most_bytes = std::max(machine.most_bytes, machine.used_bytes += bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const std::scoped_lock lock(machine.mutex);
  finish_all();
  machine.used_bytes -= machine.allocations.extract(static_cast<std::byte*>(memory)).mapped();
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  *memory = allocate(bytes);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* memory) {
  finish_all();
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  require(simulator::is_on_device(to, bytes) == (kind != cudaMemcpyDeviceToHost) &&
              simulator::is_on_device(from, bytes) == (kind != cudaMemcpyHostToDevice),
          "a copy must go the way that it says");
  require(std::abs(reinterpret_cast<intptr_t>(to) - reinterpret_cast<intptr_t>(from)) >=
              static_cast<intptr_t>(bytes),
          "a copy must not overlap itself");
  enqueue(stream, [=] {
    std::memcpy(to, from, bytes);
    if (kind != cudaMemcpyDeviceToDevice) machine.copied_bytes += bytes;
  });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  enqueue(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const std::scoped_lock lock(machine.mutex);
  require(flags == cudaStreamNonBlocking, "streams must not wait for the default one");
  machine.streams.insert(*stream = new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  finish_all();
  machine.streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  finish(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (event->stream != nullptr)
    enqueue(stream, [point = *event] { point.stream->run_to(point.position); });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.has_time = (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  require(!stream->recording, "a graph must hold no events");
  *event = {stream, stream->queued(), event->has_time};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::scoped_lock lock(machine.mutex);
  if (event->stream != nullptr) event->stream->run_to(event->position);
  return cudaSuccess;
}

// The times jump about, so that every way of a convolution wins somewhere.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const std::scoped_lock lock(machine.mutex);
  require(start->has_time && end->stream->done >= end->position,
          "only finished events with a clock have a time");
  *milliseconds = 0.001F * static_cast<float>(1 + ++machine.clock_readings * 7 % 11);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const std::scoped_lock lock(machine.mutex);
  stream->recording.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::scoped_lock lock(machine.mutex);
  *graph = new CUgraph_st{std::exchange(stream->recording, std::nullopt).value()};
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *ready = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  ++machine.graph_launches;
  for (const auto& work : graph->works) enqueue(stream, work);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  delete graph;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
