#include <fmt/ranges.h>

#include "stream/cuda/convolver.h"
#include "stream/cuda/executor.h"
#include "stream/cuda/tensor_cores.h"

namespace flatout::stream::cuda {
namespace {

ElementType element_for(const std::string& precision) {
  if (precision == "fp16") return ElementType::kFloat16;
  return precision == "bf16" ? ElementType::kBfloat16 : ElementType::kFloat32;
}

void require_known(const std::string& kernels) {
  std::vector<std::string> names{"cudnn", "tensor_cores", "warpgroups"};
  for (int tiling = 0; tiling < kTilings; ++tiling) names.push_back(name_of_tiling(tiling));
  if (!kernels.empty() && std::ranges::count(names, kernels) == 0)
    throw UsageError("native:cuda has no kernels={}; it has {}", kernels, fmt::join(names, ", "));
}

// The warpgroups' kernel has never run on a GPU, so it must be asked for.
int usable_tilings(const std::string& kernels, const cudaDeviceProp& gpu) {
  if (!kernels.starts_with("warpgroups")) return std::min(tilings_for(gpu), kWarpTilings);
  if (tilings_for(gpu) < kTilings)
    throw Error("kernels={} needs a Hopper GPU and a build for 90a, and this is {}", kernels,
                gpu.name);
  return kTilings;
}

// Makes it the current one.
cudaDeviceProp open_gpu(const GpuRequest& request) {
  require_known(request.kernels);
  int count = 0;
  check(cudaGetDeviceCount(&count), "find a GPU");
  if (request.index >= count)
    throw Error("there is no GPU {}: CUDA finds {}, counted from 0", request.index, count);
  check(cudaSetDevice(request.index), "select the GPU");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, request.index), "describe the GPU");
  return properties;
}

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const GpuRequest& request)
      : gpu_(request.index), device_(request, open_gpu(request)) {}

  std::string device_name() const override { return device_.name; }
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
    // What the GPU has free is of no use to the host, and comes without page faults.
    budget.bytes_for_a_percent *= 200;
    budget.ns_to_get_byte /= 100;
    return budget;
  }

  std::unique_ptr<stream::Executor> make_executor(const graph::Frame& frame,
                                                  Weights /*weights*/) override {
    return std::make_unique<Executor>(frame, device_, gpu_);
  }

  // Not before the next rings' size is known: if it is the same, that saves milliseconds.
  void drop_large_rings() override { device_.may_hold_too_much = true; }

  std::optional<std::array<double, 2>> time_copies(const std::function<void()>& work) override {
    device_.bus.copy_seconds.emplace();
    work();
    return std::exchange(device_.bus.copy_seconds, std::nullopt);
  }

 private:
  int gpu_;
  Device device_;
};

}  // namespace

Device::Device(const GpuRequest& request, const cudaDeviceProp& properties)
    : name(properties.name),
      threads_at_once(properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor),
      tilings(usable_tilings(request.kernels, properties)),
      precision(request.precision),
      kernels(request.kernels),
      element(element_for(precision)),
      cudnn("start", cudnnCreate),
      bus(stream, stopwatch, request.threads) {
  if ((precision == "tf32" || precision == "bf16") && properties.major < 8)
    throw Error("{} has no {}", name, precision);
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
