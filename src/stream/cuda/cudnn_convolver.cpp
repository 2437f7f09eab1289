// Convolution by cuDNN, channels last.

#include "stream/cuda/convolver.h"

namespace flatout::stream::cuda {
namespace {

struct CudnnWay {
  cudnnConvolutionFwdAlgo_t algorithm{};
  bool is_fused = false;  // cuDNN adds the bias and rectifies too.
};

struct TensorDescriptor : Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> {
  TensorDescriptor() : Owned("make a descriptor", cudnnCreateTensorDescriptor) {}

  void set(cudnnDataType_t type, int64_t channels, int64_t rows, int64_t columns) const {
    check(cudnnSetTensor4dDescriptor(*this, CUDNN_TENSOR_NHWC, type, 1, static_cast<int>(channels),
                                     static_cast<int>(rows), static_cast<int>(columns)),
          "describe a tensor");
  }
};

// As against a failure of the device.
bool is_refusal(cudnnStatus_t status) {
  const auto category = CUDNN_STATUS_CATEGORY(status);
  return category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM;
}

class CudnnConvolver : public Convolver {
 public:
  CudnnConvolver(const Layer& layer, const FilterLayout& layout) : Convolver(layer, layout) {
    for (const float slope : {0.0F, 1.0F}) {
      const auto count = std::ranges::count(stage().channels, slope, &ConvChannel::slope);
      if (count == std::ssize(stage().channels) && !spreads()) fused_slope_ = slope;
    }
    ways_ = ways();
  }

  int way_count() const override { return static_cast<int>(ways_.size()); }
  std::string name_of(int way) const override {
    return fmt::format("cudnn_algorithm{}{}", static_cast<int>(ways_[way].algorithm),
                       ways_[way].is_fused ? "_fused" : "");
  }
  double weight_bytes() const override {
    return static_cast<double>(layout().weight_count() * size_of(device().element));
  }

  void load(Filters& filters) override {
    filters_ = &filters;
    if (filters.fused_bias.bytes() == 0) {
      assign_rounded(filters.weights, layout().weights(), device());
      assign_rounded(filters.fused_bias, layout().each(&ConvChannel::bias), device());
    }
    const auto& [down, across] = conv().window;
    check(cudnnSetFilter4dDescriptor(
              weights_, type(), CUDNN_TENSOR_NHWC, static_cast<int>(layout().outputs()),
              static_cast<int>(layout().inputs() / layout().groups()),
              static_cast<int>(down.kernel), static_cast<int>(across.kernel)),
          "describe a filter");
    bias_.set(type(), layout().outputs(), 1, 1);
    const auto mode = fused_slope_ == 0.0F ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY;
    check(cudnnSetActivationDescriptor(activation_, mode, CUDNN_NOT_PROPAGATE_NAN, 0),
          "describe an activation");
  }

  bool attempt(int way, Rect area) override {
    const Rect own = own_part(area);
    const bool needs_scratch = spreads() || !padding_in_place(own);
    return std::ranges::all_of(
        cut(own[kY], needs_scratch ? rows_in_scratch(own[kX]) : own[kY].size()),
        [&](Range rows) { return attempt(ways_[way], prepare_call({rows, own[kX]})); });
  }

 private:
  // One call's tensors.
  struct Call {
    Rect area;  // Of the stage.
    const std::byte* input;
    View result;
    std::byte* output;
  };

  bool spreads() const { return stage().block != Size{1, 1}; }
  cudnnDataType_t type() const {
    if (device().element == ElementType::kFloat32) return CUDNN_DATA_FLOAT;
    return device().element == ElementType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  }

  // With the padding.
  Range reach(Axis axis, Range own) const {
    const graph::Window& window = conv().window[axis];
    return {window.source(own.begin, 0), window.source(own.end - 1, window.kernel - 1) + 1};
  }

  int64_t rows_in_scratch(Range columns) const {
    const graph::Window& down = conv().window[kY];
    const int64_t elements = Device::kScratchBytes / size_of(device().element);
    const int64_t input_rows = elements / (reach(kX, columns).size() * layout().inputs());
    return std::max<int64_t>(1, std::min((input_rows - down.span()) / down.stride + 1,
                                         elements / (columns.size() * layout().outputs())));
  }

  // cuDNN pads both sides alike. If that makes the source's own rows the input, by how many
  // columns.
  std::optional<int64_t> padding_in_place(Rect own) const {
    const Source source = stage().sources.front();
    const graph::Window& across = conv().window[kX];
    const Range held = device().rings[source.stage].columns();
    const Range wanted = reach(kX, own[kX]);
    const int64_t padding = held.begin - wanted.begin;
    const bool suits =
        stage().sources.size() == 1 && !source.doubled &&
        Range{0, stage().input_size[kY]}.contains(reach(kY, own[kY])) &&
        Range{0, across.span()}.contains(padding) &&
        (wanted.end <= held.end || held.end == stage().input_size[kX]) &&
        floor_div(held.size() + 2 * padding - across.span(), across.stride) + 1 == own[kX].size();
    return suits ? std::optional(padding) : std::nullopt;
  }

  View scratch(DeviceMemory& memory, Rect area, int64_t channels) const {
    const int64_t bytes = area[kY].size() * area[kX].size() * channels * size_of(device().element);
    return {device().reserve(memory, std::max(bytes, Device::kScratchBytes)),
            {area[kY].begin, area[kX].begin},
            area[kX].size(),
            channels / kPack,
            channels};
  }

  // Joins the sources, doubles them and pads them, all in one copy.
  View gather(Rect wanted, Rect area) const {
    const View to = scratch(device().gathered, wanted, layout().inputs());
    const Rect valid = stage().input_for(area);
    int64_t first_pack = 0;
    for (size_t i = 0; i < stage().sources.size(); first_pack += layer().in(i++).packs)
      device().run(Gather{layer().in(i), valid, stage().sources[i].doubled, to, first_pack}, wanted,
                   layer().in(i).packs);
    return to;
  }

  Call prepare_call(Rect own) const {
    Rect area = own;
    for (const Axis axis : kAxes)
      area[axis] = {own[axis].begin * stage().block[axis], own[axis].end * stage().block[axis]};
    const Rect wanted{reach(kY, own[kY]), reach(kX, own[kX])};
    const std::optional<int64_t> padding = padding_in_place(own);
    const View input = padding ? layer().in() : gather(wanted, area);
    const View result =
        spreads() ? scratch(device().blocks, own, layout().outputs()) : layer().out();
    input_.set(type(), layout().inputs(), wanted[kY].size(), input.width);
    output_.set(type(), layout().outputs(), own[kY].size(), own[kX].size());
    describe(padding.value_or(0));
    return {area, device().row_of(input, wanted[kY].begin), result,
            device().row_of(result, own[kY].begin)};
  }

  void describe(int64_t padding) const {
    const auto& [down, across] = conv().window;
    check(cudnnSetConvolution2dDescriptor(
              convolution_, 0, static_cast<int>(padding), static_cast<int>(down.stride),
              static_cast<int>(across.stride), static_cast<int>(down.dilation),
              static_cast<int>(across.dilation), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
          "describe a convolution");
    check(cudnnSetConvolutionGroupCount(convolution_, static_cast<int>(layout().groups())),
          "describe a convolution");
    // Any other setting lets it round floats to TF32.
    check(cudnnSetConvolutionMathType(
              convolution_, device().precision == "fp32" ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH),
          "set the precision");
  }

  // A fused convolution adds zero times what was in its place, which must then be finite.
  void clear_ring_from(std::byte* first) const {
    Ring& ring = layer().ring();
    if (std::exchange(ring.is_cleared, true)) return;
    const std::byte* end = device().row_of(ring.view, ring.view.origin[kY] + ring.capacity);
    check(cudaMemsetAsync(first, 0, end - first, device().stream), "clear its buffers");
  }

  bool attempt(CudnnWay way, const Call& call) const {
    size_t bytes = 0;
    cudnnStatus_t status = cudnnGetConvolutionForwardWorkspaceSize(
        device().cudnn, input_, weights_, convolution_, output_, way.algorithm, &bytes);
    if (is_refusal(status) || bytes > Device::kScratchBytes) return false;
    check(status, "size its workspace");
    void* const workspace = device().reserve(device().workspace, Device::kScratchBytes);
    if (way.is_fused) clear_ring_from(call.output);
    const float one = 1;
    const float zero = 0;
    status = way.is_fused ? cudnnConvolutionBiasActivationForward(
                                device().cudnn, &one, input_, call.input, weights_,
                                filters_->weights.data(), convolution_, way.algorithm, workspace,
                                Device::kScratchBytes, &zero, output_, call.output, bias_,
                                filters_->fused_bias.data(), activation_, output_, call.output)
                          : cudnnConvolutionForward(
                                device().cudnn, &one, input_, call.input, weights_,
                                filters_->weights.data(), convolution_, way.algorithm, workspace,
                                Device::kScratchBytes, &zero, output_, call.output);
    if (is_refusal(status)) return false;
    check(status, "run " + stage().origin.describe());
    layer().complete(call.area, way.is_fused ? Complete{call.result}
                                             : Complete{call.result,
                                                        {},
                                                        stage().block,
                                                        filters_->bias.data<float>(),
                                                        filters_->slope.data<float>()});
    return true;
  }

  // cuDNN's own search would also try other precisions, and knows nothing of what follows. Fourier
  // transforms are left out, because they round too coarsely.
  std::vector<CudnnWay> ways() const {
    std::vector<CudnnWay> ways{{CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM},
                               {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM},
                               {CUDNN_CONVOLUTION_FWD_ALGO_GEMM}};
    if (fused_slope_) ways.push_back({CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, true});
    if (conv().must_round_locally || device().element != ElementType::kFloat32) return ways;
    for (const auto algorithm :
         {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED}) {
      if (conv().taps() == 9) ways.push_back({algorithm});
    }
    return ways;
  }

  const Filters* filters_ = nullptr;
  std::optional<float> fused_slope_;  // If all channels have one that cuDNN has.
  std::vector<CudnnWay> ways_;

  TensorDescriptor input_;
  TensorDescriptor output_;
  TensorDescriptor bias_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> weights_{
      "make a descriptor", cudnnCreateFilterDescriptor};
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_{
      "make a descriptor", cudnnCreateConvolutionDescriptor};
  Owned<cudnnActivationDescriptor_t, cudnnDestroyActivationDescriptor> activation_{
      "make a descriptor", cudnnCreateActivationDescriptor};
};

}  // namespace

std::unique_ptr<Convolver> make_cudnn_convolver(const Layer& layer, const FilterLayout& layout) {
  return std::make_unique<CudnnConvolver>(layer, layout);
}

}  // namespace flatout::stream::cuda
