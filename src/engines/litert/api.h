#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engines/library.h"

// The part of LiteRT's C interface that is called here, as its ABI 1.7 (LiteRT 2.4, 2.5) has it.
namespace flatout::engines::litert {

using Status = int;  // 0 for success.
using Handle = void*;

enum Hardware : uint8_t { kCpu = 1, kGpu = 2 };
enum LockMode : uint8_t { kRead = 0, kWrite = 1 };

inline constexpr int kHostBuffer = 1;

struct Layout {
  uint32_t rank : 7;
  uint32_t has_strides : 1;
  std::array<int32_t, 8> dims;
  std::array<uint32_t, 8> strides;
};

struct TensorType {
  int element;
  Layout layout;
};

struct EnvironmentOption {
  enum Tag : uint8_t { kLibraryFolder = 22, kHardwareToRegister = 24 };
  enum Type : uint8_t { kInteger = 2, kText = 8 };
  alignas(8) int tag;
  alignas(8) int type;
  union {
    int64_t integer;
    const char* text;
  };
};

struct ProfileEvent {
  enum Kind : uint8_t { kOperator = 2, kDelegateOperator = 4, kProfiledDelegateOperator = 8 };
  const char* tag;
  int kind;
  uint64_t start_us;
  uint64_t elapsed_us;
  std::array<size_t, 6> memory;
  uint64_t node;
  uint64_t subgraph;
  int source;
};

// Each member is the library's function of that name, less "LiteRt". What Create gives, the caller
// destroys; what Get gives belongs to its parent.
struct Api {
  SharedLibrary library;

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration.
#define FLATOUT_LITERT(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.get<__VA_ARGS__>("LiteRt" #name)
  FLATOUT_LITERT(CreateEnvironment, Status(int, const EnvironmentOption*, Handle*));
  FLATOUT_LITERT(DestroyEnvironment, void(Handle));
  FLATOUT_LITERT(EnvironmentSupportsFP16, Status(Handle, bool*));
  FLATOUT_LITERT(GetNumAccelerators, Status(Handle, size_t*));
  FLATOUT_LITERT(GetAccelerator, Status(Handle, size_t, Handle*));
  FLATOUT_LITERT(GetAcceleratorName, Status(Handle, const char**));
  FLATOUT_LITERT(GetAcceleratorHardwareSupport, Status(Handle, int*));

  // The buffer must outlive the model.
  FLATOUT_LITERT(CreateModelFromBuffer, Status(Handle, const void*, size_t, Handle*));
  FLATOUT_LITERT(DestroyModel, void(Handle));
  FLATOUT_LITERT(GetModelSignature, Status(Handle, size_t, Handle*));
  FLATOUT_LITERT(GetNumSignatureInputs, Status(Handle, size_t*));
  FLATOUT_LITERT(GetNumSignatureOutputs, Status(Handle, size_t*));
  FLATOUT_LITERT(GetSignatureInputTensorByIndex, Status(Handle, size_t, Handle*));
  FLATOUT_LITERT(GetSignatureOutputTensorByIndex, Status(Handle, size_t, Handle*));
  FLATOUT_LITERT(GetTensorName, Status(Handle, const char**));
  FLATOUT_LITERT(GetRankedTensorType, Status(Handle, TensorType*));

  FLATOUT_LITERT(CreateOptions, Status(Handle*));
  FLATOUT_LITERT(DestroyOptions, void(Handle));
  FLATOUT_LITERT(SetOptionsHardwareAccelerators, Status(Handle, int));
  FLATOUT_LITERT(CreateOpaqueOptions, Status(const char*, void*, void (*)(void*), Handle*));
  // The options own what is added.
  FLATOUT_LITERT(AddOpaqueOptions, Status(Handle, Handle));

  FLATOUT_LITERT(CreateCompiledModel, Status(Handle, Handle, Handle, Handle*));
  FLATOUT_LITERT(DestroyCompiledModel, void(Handle));
  FLATOUT_LITERT(GetCompiledModelOutputTensorLayouts,
                 Status(Handle, size_t, size_t, Layout*, bool));
  FLATOUT_LITERT(GetCompiledModelInputBufferRequirements, Status(Handle, size_t, size_t, Handle*));
  FLATOUT_LITERT(GetCompiledModelOutputBufferRequirements, Status(Handle, size_t, size_t, Handle*));
  FLATOUT_LITERT(RunCompiledModel, Status(Handle, size_t, size_t, Handle*, size_t, Handle*));

  FLATOUT_LITERT(CreateManagedTensorBufferFromRequirements,
                 Status(Handle, const TensorType*, Handle, Handle*));
  FLATOUT_LITERT(DestroyTensorBuffer, void(Handle));
  FLATOUT_LITERT(GetTensorBufferType, Status(Handle, int*));
  FLATOUT_LITERT(LockTensorBuffer, Status(Handle, void**, int));
  FLATOUT_LITERT(UnlockTensorBuffer, Status(Handle));

  FLATOUT_LITERT(CompiledModelGetDelegationMetrics, Status(Handle, Handle*));
  FLATOUT_LITERT(GetDelegationMetricsTotalNodeCount, Status(Handle, int*));
  FLATOUT_LITERT(GetNumDelegationMetricsAccelerators, Status(Handle, size_t*));
  FLATOUT_LITERT(GetDelegationMetricsAccelerator, Status(Handle, size_t, Handle*));
  FLATOUT_LITERT(GetAcceleratorDelegationMetricsHardwareType, Status(Handle, int*));
  FLATOUT_LITERT(GetAcceleratorDelegationMetricsDelegatedNodeCount, Status(Handle, int*));
  FLATOUT_LITERT(GetAcceleratorDelegationMetricsPartitionCount, Status(Handle, int*));

  FLATOUT_LITERT(CompiledModelGetProfiler, Status(Handle, Handle*));
  FLATOUT_LITERT(StartProfiler, Status(Handle));
  FLATOUT_LITERT(ResetProfiler, Status(Handle));
  FLATOUT_LITERT(GetNumProfilerEvents, Status(Handle, int*));
  FLATOUT_LITERT(GetProfilerEvents, Status(Handle, int, ProfileEvent*));
#undef FLATOUT_LITERT
};

}  // namespace flatout::engines::litert
