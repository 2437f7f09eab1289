// The matrix product under every dense convolution. Part of kernels.cpp.

constexpr int kAccumulators = kRegisters * 3 / 4;
constexpr int kWidestPanel = kRegisters == 32 ? 4 : 2;
constexpr int kMostPixels = 12;
// With few registers, one term's arithmetic is too short to hide the loop's own instructions.
constexpr int64_t kTermsATurn = kRegisters == 32 ? 1 : 2;

template <int kPixels, int kVectors>
using Sums = std::array<std::array<Vec, kVectors>, kPixels>;

constexpr int64_t block_pixels(int64_t vectors) {
  return std::min<int64_t>(kAccumulators / vectors, kMostPixels);
}

Term* list_nonzero(std::span<const Chunk> chunks, int64_t offset, int64_t count, Term* list) {
  const hn::RebindToUnsigned<Tag> bits;
  int64_t row = 0;
  for (const Chunk chunk : chunks) {
    Vec any = splat(0);
    for (int64_t p = 0; p < count; ++p) any = hn::Or(any, load(chunk.pixels + offset + p * kLanes));
    const auto is_zero = hn::Eq(hn::BitCast(bits, hn::Abs(any)), hn::Zero(bits));
    std::array<uint8_t, 8> kept{};
    hn::StoreMaskBits(bits, hn::AndNot(is_zero, hn::FirstN(bits, chunk.depth)), kept.data());
    FLATOUT_UNROLL for (int64_t lane = 0; lane < kLanes; ++lane) {
      *list = {chunk.pixels + lane, row + lane * kLanes};
      list += kept[lane / 8] >> (lane % 8) & 1;
    }
    row += chunk.depth * kLanes;
  }
  return list;
}

// The weights to come, and how many bytes of them to fetch in each turn.
struct Lookahead {
  const char* weights;
  int64_t step;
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
HWY_NOINLINE void multiply_block(const Product& product, const PixelBlock& block,
                                 Lookahead& ahead) {
  Sums<kPixels, kVectors> sums{};
  FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vec start = product.bias == nullptr ? splat(0) : load(product.bias + v * kLanes);
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][v] = start;
  }
  const float* weights = product.weights;

  const int64_t offset = product.offset + block.first * kLanes;
  auto [next_weights, weights_step] = ahead;
  PrefetchQueue& queue = *product.prefetch;
  const bool is_queued = queue.next != queue.end;
  const char* soon = is_queued ? queue.next->begin : next_weights;
  const int64_t soon_step = is_queued ? std::min(queue.step * kTermsATurn, kCacheLine) : 0;
  const auto add = [&](const Term& term) HWY_ATTR {
    accumulate<kPixels, kVectors>(in_one_register(term.pixels + offset),
                                  weights + term.row * kVectors, sums);
  };
  const Term* term = block.terms.data();
  const Term* end = term + block.terms.size();
  if (block.terms.size() % kTermsATurn != 0) add(*term++);
  _Pragma("GCC unroll 1") while (term != end) {
    __builtin_prefetch(next_weights, 0, 2);
    __builtin_prefetch(soon, 0, 2);
    FLATOUT_UNROLL for (int64_t i = 0; i < kTermsATurn; ++i) add(*term++);
    next_weights += weights_step;
    soon += soon_step;
  }
  ahead.weights = next_weights;
  if (is_queued) {
    queue.next->begin = soon;
    queue.next += soon >= queue.next->end ? 1 : 0;
  }

  if (product.slope != nullptr) {
    FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec slope = load(product.slope + v * kLanes);
      FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][v] = leak(sums[p][v], slope);
    }
  }
  if (product.ceiling != nullptr) {
    FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec ceiling = load(product.ceiling + v * kLanes);
      FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][v] = hn::Min(ceiling, sums[p][v]);
    }
  }
  const int64_t stride = product.out_stride;
  FLATOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
    float* out = product.out[v] + block.first * stride;
    FLATOUT_UNROLL for (int p = 0; p < kPixels; ++p) store(sums[p][v], out + p * stride);
  }
}

template <int kVectors, size_t... kLessOne>
void multiply_panel(const Product& product, std::index_sequence<kLessOne...> /*pixel counts*/) {
  static constexpr std::array kBlocks{multiply_block<kLessOne + 1, kVectors>...};
  // The next panel follows this one, and is fetched evenly.
  const int64_t bytes = product.depth * kVectors * kLanes * int64_t{sizeof(float)};
  const auto step = static_cast<float>(bytes * kTermsATurn) / static_cast<float>(product.steps + 1);
  // NOLINTNEXTLINE(misc-const-correctness): the blocks advance it.
  Lookahead ahead{reinterpret_cast<const char*>(product.weights) + bytes,
                  std::min(static_cast<int64_t>(step) + 1, kCacheLine)};
  for (const PixelBlock& block : product.blocks) kBlocks[block.count - 1](product, block, ahead);
}

template <int kVectors = kWidestPanel>
void multiply_up_to(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.vectors < kVectors) return multiply_up_to<kVectors - 1>(product);
  }
  multiply_panel<kVectors>(product, std::make_index_sequence<block_pixels(kVectors)>());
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
