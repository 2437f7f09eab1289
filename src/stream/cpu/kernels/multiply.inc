// The matrix product under every dense convolution. Part of kernels.cpp.

constexpr int kAccumulators = kRegisters * 3 / 4;
constexpr int kWidestPanel = kRegisters == 32 ? 4 : 2;
constexpr int kMostPixels = 12;

template <int kPixels, int kVectors>
using Sums = std::array<std::array<Vec, kVectors>, kPixels>;

// For each channel multiplied, one line from the queue is fetched, and one of the weights to come.
struct Lookahead {
  const char* weights;
  int64_t weights_step;
  PrefetchQueue queue;
};

template <int kPixels, int kVectors>
HWY_INLINE void accumulate(const float* HWY_RESTRICT pixels, const float* HWY_RESTRICT weights,
                           Sums<kPixels, kVectors>& sums) {
  std::array<Vec, kVectors> row{};
  FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = load(weights + v * kLanes);
  FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) {
    const Vec value = splat(pixels[p * kLanes]);
    FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[p][v] = hn::MulAdd(value, row[v], sums[p][v]);
    }
  }
}

template <int kPixels, int kVectors>
void multiply_block(const Product& product, int64_t first, Lookahead& ahead) {
  Sums<kPixels, kVectors> sums{};
  FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vec start = product.bias == nullptr ? splat(0) : load(product.bias + v * kLanes);
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][v] = start;
  }
  const float* weights = product.weights;
  const char* next_weights = ahead.weights;
  const int64_t weights_step = ahead.weights_step;
  const int64_t offset = product.chunk_offset + first * kLanes;
  for (const Chunk& chunk : product.chunks) {
    const float* pixels = chunk.pixels + offset;
    const bool queued = chunk.depth == kLanes && ahead.queue.next != ahead.queue.end;
    const char* soon = queued ? *ahead.queue.next++ : reinterpret_cast<const char*>(pixels);
    const int64_t soon_step = queued ? kCacheLine : 0;
    _Pragma("GCC unroll 1") for (const float* end = pixels + chunk.depth; pixels != end; ++pixels) {
      __builtin_prefetch(next_weights, 0, 2);
      __builtin_prefetch(soon, 0, 2);
      accumulate<kPixels, kVectors>(pixels, weights, sums);
      weights += kVectors * kLanes;
      next_weights += weights_step;
      soon += soon_step;
    }
  }
  ahead.weights = next_weights;

  if (product.slope != nullptr) {
    FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec slope = load(product.slope + v * kLanes);
      FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][v] = leak(sums[p][v], slope);
    }
  }
  const int64_t stride = product.out_stride;
  FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
    float* out = product.out[v] + first * stride;
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) store(sums[p][v], out + p * stride);
  }
}

template <int kVectors, size_t... kLessOne>
void multiply_panel(const Product& product, std::index_sequence<kLessOne...> /*pixel counts*/) {
  static constexpr std::array kBlocks{multiply_block<kLessOne + 1, kVectors>...};
  const auto count = static_cast<uint32_t>(product.count);
  const uint32_t blocks = (count + kBlocks.size() - 1) / kBlocks.size();
  // The next panel follows this one. Each block fetches its share of it.
  constexpr uint32_t kRowBytes = kVectors * kLanes * sizeof(float);
  // NOLINTNEXTLINE(misc-const-correctness): the blocks advance it.
  Lookahead ahead{reinterpret_cast<const char*>(product.weights) + product.depth * kRowBytes,
                  std::min<int64_t>(kRowBytes / std::bit_floor(blocks), kCacheLine),
                  *product.prefetch};
  // Whole blocks, and then two that are about equal, so that none is very small.
  uint32_t first = 0;
  for (; count - first >= 2 * kBlocks.size(); first += kBlocks.size())
    multiply_block<kBlocks.size(), kVectors>(product, first, ahead);
  if (const uint32_t half = (count - first) / 2; count - first > kBlocks.size()) {
    kBlocks[half - 1](product, first, ahead);
    first += half;
  }
  kBlocks[count - first - 1](product, first, ahead);
  *product.prefetch = ahead.queue;
}

template <int kVectors = kWidestPanel>
void multiply_up_to(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.vectors < kVectors) return multiply_up_to<kVectors - 1>(product);
  }
  constexpr size_t kPixels = std::min(kAccumulators / kVectors, kMostPixels);
  multiply_panel<kVectors>(product, std::make_index_sequence<kPixels>());
}

void multiply(const Product& product) { multiply_up_to(product); }

double burn(int64_t steps, float* out) {
  constexpr int kChains = 12;
  const Vec factor = load(out);
  std::array<Vec, kChains> chains{};
  FLATOUT_UNROLL for (int i = 0; i < kChains; ++i) chains[i] = splat(static_cast<float>(i));
  for (int64_t step = 0; step < steps; ++step) {
    FLATOUT_UNROLL for (Vec& chain : chains) chain = hn::MulAdd(factor, factor, chain);
  }
  Vec sum = splat(0);
  FLATOUT_UNROLL for (const Vec chain : chains) sum += chain;
  store(sum * factor, out);
  return 2.0 * kChains * kLanes * static_cast<double>(steps);
}
