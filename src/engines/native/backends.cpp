#include "engines/native/backends.h"

#include <fmt/ranges.h>

#include "core/environment.h"
#include "core/machine.h"
#include "engines/device_check.h"
#include "engines/library.h"
#include "engines/tensor_pixels.h"
#include "stream/cpu/executor.h"
#include "stream/program.h"

namespace flatout::engines::native {
namespace {

constexpr int kMostGpus = 64;

const stream::cpu::Kernels& kernels_for(const Target& target) {
  const auto& available = stream::cpu::available_kernels();
  const auto asked = target.option("simd");
  if (!asked) return available.front();
  std::vector<std::string> names;
  for (const stream::cpu::Kernels& kernels : available) {
    if (kernels.name == *asked) return kernels;
    names.emplace_back(kernels.name);
  }
  throw UsageError("this processor has no simd={}; it has {}", *asked, fmt::join(names, ", "));
}

int gpu_of(const Target& target) {
  return target.option("gpu") == "0" ? 0 : target.count("gpu", kMostGpus).value_or(0);
}

std::string precision_of(const Target& target) {
  return target.device == "cpu" ? "fp32" : target.precision().value_or("fp32");
}

stream::OpenGpu* load_module() {
  try {
    return SharedLibrary(environment("FLATOUT_CUDA").value_or("flatout_cuda.so"))
        .get<stream::OpenGpu>(stream::kOpenGpu);
  } catch (const Error& error) {
    throw Unavailable(fmt::format("flatout's CUDA module did not load: {}", error.what()),
                      "install the CUDA toolkit and cuDNN 9, and build flatout again");
  }
}

}  // namespace

void check_target(const Target& target) {
  if (target.device == "cpu") {
    target.allow_only({"simd"});
    kernels_for(target);
  } else if (target.device == "cuda") {
    target.allow_only({"gpu", "kernels"});
    gpu_of(target);
    if (target.precision() == "int8")
      throw UsageError("native:cuda has fp32, tf32, fp16 and bf16, but no int8");
  } else {
    throw UsageError("'{}' is not a target; the native engine has cpu and cuda", target.name());
  }
}

std::shared_ptr<stream::Backend> open_backend(const Target& target, int threads) {
  if (target.device == "cpu") return stream::cpu::make_backend(kernels_for(target), threads);
  // They only copy rows, and more would only share the memory's bandwidth.
  constexpr int kMostThreads = 8;
  stream::OpenGpu* const open = load_module();
  std::shared_ptr<stream::Backend> backend;
  try {
    open({gpu_of(target), precision_of(target), std::min(threads, kMostThreads),
          target.option("kernels").value_or("")},
         backend);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw Unavailable(error.what(), "native:cuda needs an NVIDIA GPU and its driver");
  }
  return backend;
}

records::Placement placement_of(const Target& target, const stream::Backend& backend, int threads) {
  using enum records::DeviceKind;
  return {backend.device_name(), target.device == "cpu" ? kCpu : kAccelerator, FLATOUT_VERSION,
          precision_of(target), threads};
}

double check_against_cpu(const graph::Network& network, const Target& target,
                         const std::shared_ptr<stream::Backend>& backend) {
  const Tensor input = trial_input(network);
  const auto result_on = [&](const std::shared_ptr<stream::Backend>& where) {
    stream::Program program(network.frame(kTrialSize),
                            {where, {.bytes = static_cast<double>(available_memory_bytes())}});
    const Shape shape = program.frame().result();
    Tensor output = Tensor::zeros(ElementType::kFloat32, graph::dims_in("NCYX", shape));
    TensorPixels source(input, network.input_layout());
    TensorPixels sink(output, "NCYX");
    program.gather(source, [](double) {});
    program.run(shape.area(), source, sink);
    return output;
  };
  return require_agreement({result_on(backend)}, {result_on(open_backend({"native", "cpu"}, 1))},
                           target, precision_of(target));
}

}  // namespace flatout::engines::native
