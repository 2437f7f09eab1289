# Built where nvcc and cuDNN are found, and opened at run time. Nothing else links to CUDA.
find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_path(CUDNN_HEADERS cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 PATH_SUFFIXES lib64 lib
    HINTS "${CUDAToolkit_LIBRARY_DIR}" "${CUDAToolkit_LIBRARY_ROOT}" "${CUDNN_HEADERS}/..")
endif()
if(NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT CUDNN_HEADERS OR NOT CUDNN_LIBRARY)
  message(STATUS "Without nvcc and cuDNN 9, native:cuda is left out")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(flatout_cuda_host OBJECT ${sources})
target_link_libraries(flatout_cuda_host PUBLIC flatout_stream)
target_include_directories(flatout_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} "${CUDNN_HEADERS}")
# Tests put a simulator under the same objects. Sanitizers and NVIDIA's driver don't mix.
if(FLATOUT_SANITIZE)
  return()
endif()

# Machine code for Turing, Ampere, Ada and Hopper, and PTX that the driver compiles for later GPUs.
set(CMAKE_CUDA_ARCHITECTURES "75-real;80;90a-real" CACHE STRING "The GPUs that native:cuda is compiled for")
set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}" CACHE FILEPATH "nvcc")
enable_language(CUDA)
# nvcc knows no later standard, so the headers that the kernels include keep to this one.
set(CMAKE_CUDA_STANDARD 20)
add_library(flatout_cuda MODULE kernels.cu warps.cu warpgroups.cu)
if(CMAKE_CUDA_ARCHITECTURES MATCHES "90a")
  target_compile_definitions(flatout_cuda PRIVATE FLATOUT_HAS_WARPGROUPS)
endif()
set_target_properties(flatout_cuda PROPERTIES PREFIX "" UNITY_BUILD OFF INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_options(flatout_cuda PRIVATE --expt-relaxed-constexpr)
target_link_libraries(flatout_cuda PRIVATE flatout_cuda_host "${CUDNN_LIBRARY}")
