#include "stream/cuda/executor.h"

namespace flatout::stream::cuda {
namespace {

ElementType element_for(const std::string& precision) {
  if (precision == "fp16") return ElementType::kFloat16;
  return precision == "bf16" ? ElementType::kBfloat16 : ElementType::kFloat32;
}

// Makes it the current one.
std::string open_gpu(const GpuRequest& request) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "find a GPU");
  if (request.index >= count)
    throw Error("there is no GPU {}: CUDA finds {}, counted from 0", request.index, count);
  check(cudaSetDevice(request.index), "select the GPU");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, request.index), "describe the GPU");
  constexpr int kAmpere = 8;
  if ((request.precision == "tf32" || request.precision == "bf16") && properties.major < kAmpere)
    throw Error("{} has no {}", properties.name, request.precision);
  return properties.name;
}

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const GpuRequest& request)
      : gpu_(request.index), name_(open_gpu(request)), device_(request) {}

  std::string device_name() const override { return name_; }
  double speed() const override { return 1; }

  // The host's rows and the device's buffers come out of one sum, so the limit holds for each.
  Budget own_budget(Budget budget) const override {
    size_t free_bytes = 0;
    size_t all_bytes = 0;
    check(cudaSetDevice(gpu_), "select the GPU");
    check(cudaMemGetInfo(&free_bytes, &all_bytes), "count its memory");
    for (const DeviceMemory* own :
         {&device_.ring_memory, &device_.gathered, &device_.blocks, &device_.workspace})
      free_bytes += own->bytes();
    if (const double usable = Budget::kPlannedShare * static_cast<double>(free_bytes);
        usable < budget.bytes) {
      budget.image += " in what the GPU has free";
      budget.limit_bytes = static_cast<double>(free_bytes);
      budget.bytes = usable;
    }
    budget.bytes_for_a_percent *= 10;
    return budget;
  }

  std::unique_ptr<stream::Executor> make_executor(const graph::Frame& frame,
                                                  Weights /*weights*/) override {
    return std::make_unique<Executor>(frame, device_, gpu_);
  }

  void drop_large_rings() override {
    if (device_.ring_memory.bytes() <= Device::kScratchBytes) return;
    device_.ring_memory = {};
    ++device_.moves;
  }

  std::optional<std::array<double, 2>> time_copies(const std::function<void()>& work) override {
    device_.bus.copy_seconds.emplace();
    work();
    return std::exchange(device_.bus.copy_seconds, std::nullopt);
  }

 private:
  int gpu_;
  std::string name_;
  Device device_;
};

}  // namespace

Device::Device(const GpuRequest& request)
    : precision(request.precision),
      element(element_for(precision)),
      cudnn("start", cudnnCreate),
      bus(stream, stopwatch, request.threads) {
  check(cudnnSetStream(cudnn, stream), "take a stream");
  tallies.assign(std::vector<Losses>(kTallies), stream);
  if (element == ElementType::kFloat16) overflow.assign(std::vector{0}, stream);
}

}  // namespace flatout::stream::cuda

extern "C" [[gnu::visibility("default")]] void flatout_open_gpu(
    const flatout::stream::GpuRequest& request,
    std::shared_ptr<flatout::stream::Backend>& backend) {
  backend = std::make_shared<flatout::stream::cuda::CudaBackend>(request);
}
