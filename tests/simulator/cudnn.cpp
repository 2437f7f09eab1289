// cuDNN's forward convolution, as its documentation defines it.

#include <cudnn.h>

#include "queue.h"
#include "stream/cuda/tasks.h"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name):
// cuDNN's names.
struct cudnnContext {
  cudaStream_t stream = nullptr;
};
struct cudnnTensorStruct {
  cudnnDataType_t type{};
  int64_t count = 0;
  int64_t channels = 0;
  flatout::Size size{};

  int64_t elements() const { return count * channels * size[0] * size[1]; }
};
struct cudnnFilterStruct : cudnnTensorStruct {};
struct cudnnConvolutionStruct {
  flatout::PerAxis<flatout::graph::Window> window;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};
struct cudnnActivationStruct {
  cudnnActivationMode_t mode{};
};

namespace {

using namespace flatout;

template <class Made>
cudnnStatus_t create(Made** made) {
  *made = new Made;
  return CUDNN_STATUS_SUCCESS;
}

template <class Made>
cudnnStatus_t destroy(Made* made) {
  delete made;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t describe(cudnnTensorStruct& tensor, cudnnTensorFormat_t format,
                       const cudnnTensorStruct& as) {
  simulator::require(format == CUDNN_TENSOR_NHWC && as.elements() > 0,
                     "only channels last is simulated");
  tensor = as;
  return CUDNN_STATUS_SUCCESS;
}

struct Problem {
  cudnnTensorStruct x;
  cudnnTensorStruct w;
  cudnnConvolutionStruct convolution;
  cudnnTensorStruct y;

  ElementType element() const {
    if (x.type == CUDNN_DATA_FLOAT) return ElementType::kFloat32;
    return x.type == CUDNN_DATA_HALF ? ElementType::kFloat16 : ElementType::kBfloat16;
  }

  cudnnStatus_t status(cudnnConvolutionFwdAlgo_t algorithm) const {
    bool is_sound = x.channels == w.channels * convolution.groups && y.channels == w.count &&
                    w.count % convolution.groups == 0 && x.type == w.type && x.type == y.type;
    for (const Axis axis : kAxes) {
      graph::Window window = convolution.window[axis];
      window.kernel = w.size[axis];
      is_sound = is_sound && window.output_size(x.size[axis]) == y.size[axis];
    }
    simulator::require(is_sound, "a convolution's descriptors must agree");
    // As on a GPU, one algorithm takes only some sizes.
    const bool is_taken = algorithm <= CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ||
                          (algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM && y.size[kY] % 2 == 0);
    return is_taken ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
  }

  // For one group, in the order of a filter's weights.
  template <class Element>
  std::vector<float> inputs_at(const Element* in, Size at, int64_t group) const {
    std::vector<float> inputs(w.elements() / w.count);
    for (int64_t tap = 0; tap < w.size[kY] * w.size[kX]; ++tap) {
      const int64_t row = convolution.window[kY].source(at[kY], tap / w.size[kX]);
      const int64_t column = convolution.window[kX].source(at[kX], tap % w.size[kX]);
      if (!Range{0, x.size[kY]}.contains(row) || !Range{0, x.size[kX]}.contains(column)) continue;
      std::copy_n(in + (row * x.size[kX] + column) * x.channels + group * w.channels, w.channels,
                  &inputs[tap * w.channels]);
    }
    return inputs;
  }

  // `bias` and `rectifies` are for the fused call, which also reads what it overwrites.
  void enqueue(cudaStream_t stream, const void* in, const void* weights, void* out,
               const void* bias, bool rectifies) const {
    for (const auto& [start, tensor] : {std::pair(in, x), std::pair(weights, w),
                                        std::pair<const void*, cudnnTensorStruct>(out, y)}) {
      simulator::require(simulator::is_on_device(start, tensor.elements() * size_of(element())) &&
                             reinterpret_cast<uintptr_t>(start) % 16 == 0,
                         "a tensor must be aligned, and on the device");
    }
    simulator::enqueue(stream, [=, *this] {
      stream::cuda::with_element(element(), [&]<class Element>(Element) {
        const auto* first = static_cast<const Element*>(weights);
        const std::vector<float> filters(first, first + w.elements());
        std::vector<float> inputs;
        for (int64_t i = 0; i < y.elements(); ++i) {
          Element& result = static_cast<Element*>(out)[i];
          const auto [pixel, output] = std::div(i, y.channels);
          if (const auto [group, rest] = std::div(output, w.count / convolution.groups); rest == 0)
            inputs = inputs_at(static_cast<const Element*>(in),
                               {pixel / y.size[kX], pixel % y.size[kX]}, group);
          // Without CUDNN_FMA_MATH, floats are rounded to TF32.
          float value = simulator::as_summed(
              simulator::dot(inputs,
                             std::span(filters).subspan(output * inputs.size(), inputs.size())),
              x.type == CUDNN_DATA_FLOAT && convolution.math != CUDNN_FMA_MATH);
          if (bias != nullptr)
            value += 0 * static_cast<float>(result) +
                     static_cast<float>(static_cast<const Element*>(bias)[output]);
          result = static_cast<Element>(rectifies ? std::fmax(value, 0.0F) : value);
        }
      });
    });
  }
};

}  // namespace

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "CUDNN_STATUS_NOT_SUPPORTED"; }
cudnnStatus_t cudnnCreate(cudnnHandle_t* made) { return create(made); }
cudnnStatus_t cudnnDestroy(cudnnHandle_t made) { return destroy(made); }
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* made) { return create(made); }
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t made) { return destroy(made); }
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* made) { return create(made); }
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t made) { return destroy(made); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* made) {
  return create(made);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t made) {
  return destroy(made);
}
cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t* made) {
  return create(made);
}
cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t made) {
  return destroy(made);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  return describe(*tensor, format, {type, n, c, {h, w}});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return describe(*filter, format, {type, k, c, {h, w}});
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convolution, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type) {
  simulator::require(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT && pad_w >= 0,
                     "only cross-correlation in float is simulated");
  convolution->window = {{{1, u, dilation_h, pad_h, pad_h}, {1, v, dilation_w, pad_w, pad_w}}};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int groups) {
  convolution->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convolution,
                                          cudnnMathType_t math) {
  convolution->math = math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode,
                                           cudnnNanPropagation_t /*nan*/, double /*ceiling*/) {
  activation->mode = mode;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t* bytes) {
  *bytes = 0;
  return Problem{*x, *w, *convolution, *y}.status(algorithm);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* /*alpha*/,
                                      cudnnTensorDescriptor_t x, const void* in,
                                      cudnnFilterDescriptor_t w, const void* weights,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t /*algorithm*/, void* /*workspace*/,
                                      size_t /*bytes*/, const void* /*beta*/,
                                      cudnnTensorDescriptor_t y, void* out) {
  Problem{*x, *w, *convolution, *y}.enqueue(handle->stream, in, weights, out, nullptr, false);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* /*alpha1*/, cudnnTensorDescriptor_t x, const void* in,
    cudnnFilterDescriptor_t w, const void* weights, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionFwdAlgo_t algorithm, void* /*workspace*/, size_t /*bytes*/,
    const void* /*alpha2*/, cudnnTensorDescriptor_t /*z*/, const void* /*added*/,
    cudnnTensorDescriptor_t b, const void* bias, cudnnActivationDescriptor_t activation,
    cudnnTensorDescriptor_t y, void* out) {
  const bool rectifies = activation->mode == CUDNN_ACTIVATION_RELU;
  simulator::require(
      b->elements() == y->channels &&
          (rectifies || algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM),
      "only one algorithm fuses a bias alone");
  if (convolution->groups > 1) return CUDNN_STATUS_NOT_SUPPORTED;
  Problem{*x, *w, *convolution, *y}.enqueue(handle->stream, in, weights, out, bias, rectifies);
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
