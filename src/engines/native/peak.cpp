#include <latch>
#include <thread>

#include "core/clock.h"
#include "core/pages.h"
#include "core/units.h"
#include "engines/native/engine.h"
#include "stream/cpu/layers/layer.h"

namespace flatout::engines::native {
namespace {

using stream::cpu::Floats;
using stream::cpu::Kernels;

// The sum of what each thread says of its own rate.
template <class Rate>
double on_threads(int threads, const Rate& rate) {
  std::atomic<double> total = 0;
  {
    std::vector<std::jthread> others;
    for (int i = 1; i < threads; ++i) others.emplace_back([&] { total += rate(); });
    total += rate();
  }
  return total;
}

template <class Work>
double repeats_per_second(double seconds, const Work& work) {
  work();
  const double start = now_seconds();
  for (double repeats = 1;; ++repeats) {
    work();
    if (const double elapsed = now_seconds() - start; elapsed >= seconds) return repeats / elapsed;
  }
}

double multiply_rate(const Kernels& kernels, double seconds) {
  const Floats zeros(kernels.lanes);
  double flops = 0;
  const double repeats =
      repeats_per_second(seconds, [&] { flops = kernels.burn(10000, zeros.data()); });
  return repeats * flops;
}

// Bytes read and written.
double copy_rate(const Kernels& kernels, int64_t floats, double seconds, std::latch& ready) {
  const Pages memory(2 * floats);
  std::fill_n(memory.data(), 2 * floats, 1.0F);
  ready.arrive_and_wait();
  return 2.0 * sizeof(float) * static_cast<double>(floats) * repeats_per_second(seconds, [&] {
           kernels.copy(memory.data(), kernels.lanes, memory.data() + floats, kernels.lanes,
                        floats / kernels.lanes);
         });
}

}  // namespace

double measure_flops_per_second(int threads, double seconds) {
  const Kernels& kernels = stream::cpu::available_kernels().front();
  return on_threads(threads, [&] { return multiply_rate(kernels, seconds); });
}

records::Peak measure_peak(int threads) {
  const Kernels& kernels = stream::cpu::available_kernels().front();
  // Together they are well past most last caches.
  const int64_t floats = round_up(std::max(24 * kMegabyte / threads, kMegabyte), 1024);
  records::Peak peak;
  for (int attempt = 0; attempt < 10; ++attempt) {
    peak.flops_per_second =
        std::max(peak.flops_per_second, measure_flops_per_second(threads, 0.01));
  }
  std::latch ready(threads);
  peak.bytes_per_second =
      on_threads(threads, [&] { return copy_rate(kernels, floats, 0.15, ready); });
  return peak;
}

}  // namespace flatout::engines::native
