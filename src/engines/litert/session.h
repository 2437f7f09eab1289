#pragma once

#include "engines/library.h"
#include "engines/session.h"

// Two libraries run .tflite files, and share no function. Neither comes with headers, so api.h
// and classic_api.h declare what is called.
namespace flatout::engines::litert {

// Both number the element types alike.
inline constexpr PerType<int> kTypes{1, 10, 19, 11, 9, 3, 7, 17, 2, 16, 4, 13, 6};

// LiteRT, from its wheel. Each throws Unavailable.
std::string litert_version();
std::string litert_gpu_accelerator();
std::unique_ptr<Session> open_litert(const Setup& setup);

// The classic TensorFlow Lite C library, which boards ship. Each throws Unavailable.
std::string classic_version(const Target& target);
std::unique_ptr<Session> open_classic(const Setup& setup);

}  // namespace flatout::engines::litert
