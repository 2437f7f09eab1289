#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <variant>

#include "core/pixels.h"
#include "stream/moments.h"

// What our own kernels are asked to do. Activations are [row][column][channel], with the channels
// padded with zeros to whole packs.
namespace flatout::stream::cuda {

// What tensor cores want, and one load of 16 bytes in half precision.
inline constexpr int kPack = 8;
constexpr int64_t packs_for(int64_t channels) { return ceil_div(channels, kPack); }

// Calls visit(Element{}) with the C++ type of the activations.
template <class Visit>
void with_element(ElementType type, const Visit& visit) {
  if (type == ElementType::kFloat16) return visit(__half{});
  if (type == ElementType::kBfloat16) return visit(__nv_bfloat16{});
  visit(float{});
}

// Pixels in the device's memory, from `origin` on.
struct View {
  void* data = nullptr;
  Size origin{};
  int64_t width = 0;
  int64_t packs = 0;
  int64_t channels = 0;

  constexpr int64_t index(int64_t y, int64_t x) const {
    return ((y - origin[kY]) * width + x - origin[kX]) * packs;
  }
};

// Pixels on their way over the bus. Strides count samples.
struct Parcel {
  void* data = nullptr;
  ElementType type = ElementType::kFloat32;
  int64_t first_row = 0;
  Range columns;  // Others read as the nearest of these.
  int64_t bands = 0;
  bool is_planar = false;               // Each row holds one band after the other.
  const Coding::Link* links = nullptr;  // Null for channel to band, unchanged.

  constexpr int64_t index(int64_t y, int64_t x, int64_t band) const {
    const int64_t column = std::clamp(x, columns.begin, columns.end - 1) - columns.begin;
    return (y - first_row) * columns.size() * bands +
           (is_planar ? band * columns.size() + column : column * bands + band);
  }
  constexpr Coding::Link link(int64_t index) const {
    return links == nullptr ? Coding::Link{index} : links[index];
  }
};

struct Decode {
  Parcel from;
  View to;
  int* overflow = nullptr;  // As in Complete.
};

// Threads count into different tallies, so that they seldom wait for each other.
inline constexpr int kTallies = 256;

struct Encode {
  View from;
  Parcel to;
  Losses* tallies = nullptr;
};

// One source's part of a convolution's input: zero outside `valid`.
struct Gather {
  View from;
  Rect valid{};
  bool is_doubled = false;
  View to;
  int64_t first_pack = 0;
};

// Spreads a convolution's result over blocks of pixels, and applies functions to it.
struct Complete {
  struct Step {
    graph::Function function{};
    const float* constant = nullptr;
    View operand;  // If there is no constant.
    bool is_spread = false;
  };
  static constexpr size_t kMostSteps = 4;

  View from;
  View to;
  Size block{1, 1};
  const float* bias = nullptr;  // With `slope`; or neither.
  const float* slope = nullptr;
  std::array<Step, kMostSteps> steps{};
  size_t step_count = 0;
  int* overflow = nullptr;  // Unless null, it is set on meeting a value that isn't finite.
};

struct Remap {
  View from;
  View to;
  PerAxis<const graph::Taps*> taps{};  // For the positions from `first` on.
  Size first{};
  float fill = 0;
};

struct Pool {
  View from;
  View to;
  graph::Pool pool;
  Size input_size{};
};

// One source's part. The first source's task also clears the rest.
struct Shuffle {
  struct Pick {
    int32_t source = -1;
    int32_t channel = 0;
    int32_t phase = 0;
  };
  View from;
  View to;
  int32_t source = 0;
  const Pick* picks = nullptr;  // [phase of a spread block][padded channel]
  Size spread{};
  Size gathered{};
};

struct Across {
  View from;
  View to;
  graph::AcrossChannels op;
};

// Runs over one row of `slots`, and over channels: each adds up every so many pixels of `area`.
struct Summarise {
  View from;
  Rect area{};
  int64_t slots = 0;
  Moments* partials = nullptr;  // [slot][channel]
};

using Task =
    std::variant<Decode, Encode, Gather, Complete, Remap, Pool, Shuffle, Across, Summarise>;

// Queues the task's body for each position of `area`, and each number below `depth`.
cudaError_t launch(const Task& task, ElementType element, Rect area, int64_t depth,
                   cudaStream_t stream);

}  // namespace flatout::stream::cuda
