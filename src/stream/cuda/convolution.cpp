// A convolution, in whichever of its ways measures fastest.

#include <bit>

#include "stream/cuda/convolver.h"

namespace flatout::stream::cuda {
namespace {

struct Way {
  size_t convolver = 0;
  int number = 0;
};

struct Kept {
  std::deque<Filters> filters;
  std::map<std::vector<int64_t>, Way> ways;
};

class Convolution : public Layer {
 public:
  explicit Convolution(const LayerSpec& spec) : Layer(spec), layout_(stages(), stage()) {
    if (!device().convolutions.has_value()) device().convolutions = std::make_shared<Kept>();
    kept_ = std::any_cast<std::shared_ptr<Kept>>(device().convolutions);
    convolvers_.push_back(make_cudnn_convolver(*this, layout_));
    if (auto own = make_tensor_core_convolver(*this, layout_))
      convolvers_.push_back(std::move(own));
  }

  double weight_bytes() const override {
    double bytes = 0;
    for (const auto& convolver : convolvers_) bytes += convolver->weight_bytes();
    return bytes;
  }
  std::string kernel_name() const override { return name_of(way_); }

  void load() override {
    Layer::load();
    const auto same = std::ranges::find(kept_->filters, layout_, &Filters::layout);
    Filters& filters =
        same != kept_->filters.end() ? *same : kept_->filters.emplace_back(layout_, device());
    for (const auto& convolver : convolvers_) convolver->load(filters);
  }

  void run(Rect area) override {
    const std::vector<int64_t> kind = kind_of(area);
    const auto known = kept_->ways.find(kind);
    if (known != kept_->ways.end()) {
      way_ = known->second;
      if (attempt(way_, area)) return;
    }
    way_ = fastest(area);
    kept_->ways[kind] = way_;
    if (!attempt(way_, area)) throw Error("cuDNN has no way to run {}", stage().origin.describe());
  }

 private:
  // Like layers share a choice, for steps of about one size, and for as long as it takes them.
  std::vector<int64_t> kind_of(Rect area) const {
    const auto pixels = static_cast<uint64_t>(area[kY].size() * area[kX].size());
    std::vector<int64_t> kind{layout_.inputs(),
                              layout_.outputs(),
                              layout_.groups(),
                              std::ssize(stage().sources),
                              stage().block[kY],
                              stage().block[kX],
                              static_cast<int64_t>(std::bit_width(pixels) / 2)};
    for (const graph::Window& window : layout_.conv().window)
      kind.insert(kind.end(), {window.kernel, window.stride, window.dilation});
    for (const auto& convolver : convolvers_) kind.push_back(convolver->way_count());
    return kind;
  }

  bool attempt(Way way, Rect area) const {
    return convolvers_[way.convolver]->attempt(way.number, area);
  }

  std::string name_of(Way way) const { return convolvers_[way.convolver]->name_of(way.number); }

  // Those that the user asked for, if it has any.
  std::vector<Way> ways() const {
    std::vector<Way> all;
    std::vector<Way> asked;
    for (size_t i = 0; i < convolvers_.size(); ++i) {
      for (int number = 0; number < convolvers_[i]->way_count(); ++number) {
        if (name_of(all.emplace_back(i, number)).starts_with(device().kernels))
          asked.push_back(all.back());
      }
    }
    return asked.empty() ? all : asked;
  }

  Way fastest(Rect area) const {
    const std::vector<Way> candidates = ways();
    if (candidates.size() == 1) return candidates.front();
    std::pair<double, Way> best{INFINITY, {}};
    for (const Way way : candidates) {
      // The first call loads its kernels.
      if (!attempt(way, area)) continue;
      double seconds = 0;
      Stopwatch stopwatch;
      stopwatch.time(device().stream, &seconds, [&] { attempt(way, area); });
      stopwatch.settle();
      if (seconds < best.first) best = {seconds, way};
    }
    return best.second;
  }

  FilterLayout layout_;
  std::shared_ptr<Kept> kept_;
  std::vector<std::unique_ptr<Convolver>> convolvers_;
  Way way_;
};

}  // namespace

std::unique_ptr<Layer> make_convolution(const LayerSpec& spec) {
  return std::make_unique<Convolution>(spec);
}

}  // namespace flatout::stream::cuda
