#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/shared_library.h"

// The part of TensorFlow Lite's C interface that is called here. Before version 2.7 it may refuse a
// second delegate.
namespace flatout::engines::litert::classic {

using Status = int;  // 0 for success.
using Handle = void*;

// Only the leading members of the next two, which the library owns.
struct Registration {
  static constexpr int32_t kDelegateCode = 51;
  std::array<void*, 5> functions;
  int32_t code;
};

struct Context {
  size_t tensor_count;
  // The plan is its length, followed by that many node numbers.
  Status (*get_plan)(Context*, int**);
  std::array<void*, 5> unused;
  Status (*get_node)(Context*, int, Handle*, Registration**);
};

struct Delegate {
  static constexpr int64_t kAllowsDynamicTensors = 1;
  void* data;
  Status (*prepare)(Context*, Delegate*);
  std::array<void*, 3> buffer_functions;
  int64_t flags;
  std::array<void*, 4> later_members;
};

// What an external delegate's library exports.
using CreateDelegate = Delegate*(const char* const* keys, const char* const* values, size_t count,
                                 void (*report_error)(const char*));
using DestroyDelegate = void(Delegate*);

// Each member is the library's function of that name, less "TfLite".
struct Api {
  SharedLibrary library;

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration.
#define FLATOUT_TFLITE(name, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.get<__VA_ARGS__>("TfLite" #name)
  FLATOUT_TFLITE(Version, const char*());
  // The bytes and the delegates must outlive the interpreter; the options needn't.
  FLATOUT_TFLITE(ModelCreate, Handle(const void*, size_t));
  FLATOUT_TFLITE(ModelDelete, void(Handle));
  FLATOUT_TFLITE(InterpreterOptionsCreate, Handle());
  FLATOUT_TFLITE(InterpreterOptionsDelete, void(Handle));
  FLATOUT_TFLITE(InterpreterOptionsSetNumThreads, void(Handle, int32_t));
  FLATOUT_TFLITE(InterpreterOptionsAddDelegate, void(Handle, Delegate*));
  FLATOUT_TFLITE(InterpreterCreate, Handle(Handle, Handle));
  FLATOUT_TFLITE(InterpreterDelete, void(Handle));
  FLATOUT_TFLITE(InterpreterAllocateTensors, Status(Handle));
  FLATOUT_TFLITE(InterpreterInvoke, Status(Handle));
  FLATOUT_TFLITE(InterpreterGetInputTensor, Handle(Handle, int32_t));
  FLATOUT_TFLITE(InterpreterGetOutputTensor, Handle(Handle, int32_t));
  FLATOUT_TFLITE(TensorType, int(Handle));
  FLATOUT_TFLITE(TensorNumDims, int32_t(Handle));
  FLATOUT_TFLITE(TensorDim, int32_t(Handle, int32_t));
  FLATOUT_TFLITE(TensorData, void*(Handle));
  FLATOUT_TFLITE(TensorCopyFromBuffer, Status(Handle, const void*, size_t));
#undef FLATOUT_TFLITE
};

}  // namespace flatout::engines::litert::classic
