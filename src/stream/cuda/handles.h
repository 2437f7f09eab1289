#pragma once

#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <memory>
#include <span>

#include "core/error.h"

// CUDA's and cuDNN's objects, owned. All but the destructors throw Error; a failure in those has
// shown, or will show, in another call.
namespace flatout::stream::cuda {

inline void check(cudaError_t status, std::string_view doing) {
  if (status != cudaSuccess)
    throw Error("CUDA failed to {}: {}", doing, cudaGetErrorString(status));
}
inline void check(cudnnStatus_t status, std::string_view doing) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw Error("cuDNN failed to {}: {}", doing, cudnnGetErrorString(status));
}

template <class Handle, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  template <class Create, class... Arguments>
  Owned(std::string_view doing, Create create, Arguments... arguments) {
    Handle made = nullptr;
    check(create(&made, arguments...), doing);
    handle_.reset(made);
  }
  operator Handle() const { return handle_.get(); }

 private:
  struct Destroy {
    void operator()(Handle handle) const { kDestroy(handle); }
  };
  std::unique_ptr<std::remove_pointer_t<Handle>, Destroy> handle_;
};

// It never waits for the default stream, which other libraries in the process may use.
struct Stream : Owned<cudaStream_t, cudaStreamDestroy> {
  Stream() : Owned("make a stream", cudaStreamCreateWithFlags, cudaStreamNonBlocking) {}
  void finish() const { check(cudaStreamSynchronize(*this), "run its work"); }
};

struct Event : Owned<cudaEvent_t, cudaEventDestroy> {
  explicit Event(unsigned flags = cudaEventDisableTiming)
      : Owned("make an event", cudaEventCreateWithFlags, flags) {}

  void record(const Stream& stream) const {
    check(cudaEventRecord(*this, stream), "record an event");
  }
  // These two wait for the latest record, if there is one.
  void hold_back(const Stream& stream) const {
    check(cudaStreamWaitEvent(stream, *this, 0), "order its streams");
  }
  void await() const { check(cudaEventSynchronize(*this), "run its work"); }
};

template <auto kAllocate, auto kFree>
class Memory {
 public:
  template <class Value = std::byte>
  Value* data() const {
    void* const start = memory_;
    return static_cast<Value*>(start);
  }
  int64_t bytes() const { return bytes_; }

  // Whether it had to move, which loses its contents. Freeing waits for all queued work.
  bool reserve(int64_t bytes) {
    if (bytes <= bytes_) return false;
    *this = {};
    memory_ = {fmt::format("allocate {} MB", bytes >> 20), kAllocate, static_cast<size_t>(bytes)};
    bytes_ = bytes;
    return true;
  }

 private:
  Owned<void*, kFree> memory_;
  int64_t bytes_ = 0;
};

using Allocate = cudaError_t (*)(void**, size_t);
using PinnedMemory = Memory<static_cast<Allocate>(cudaMallocHost), cudaFreeHost>;

// For tables and weights. Both copies wait for the stream.
struct DeviceMemory : Memory<static_cast<Allocate>(cudaMalloc), cudaFree> {
  template <class Value>
  void assign(const std::vector<Value>& values, const Stream& stream) {
    const size_t count = values.size() * sizeof(Value);
    reserve(static_cast<int64_t>(count));
    check(cudaMemcpyAsync(data(), values.data(), count, cudaMemcpyHostToDevice, stream),
          "copy a table to the GPU");
    stream.finish();
  }

  template <class Value>
  std::vector<Value> fetch(size_t count, const Stream& stream) const {
    std::vector<Value> values(count);
    check(cudaMemcpyAsync(values.data(), data(), count * sizeof(Value), cudaMemcpyDeviceToHost,
                          stream),
          "copy a table from the GPU");
    stream.finish();
    return values;
  }
};

}  // namespace flatout::stream::cuda
