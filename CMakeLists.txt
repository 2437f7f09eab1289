cmake_minimum_required(VERSION 3.25)
project(flatout VERSION 0.1.0 LANGUAGES CXX)

option(FLATOUT_IMAGE_FILES "Build the modules that read and write image files" ON)
option(FLATOUT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BUILD_TESTING "Define the test targets" ON)
set(FLATOUT_ONNXRUNTIME_INCLUDE_DIR "" CACHE PATH "The folder that holds onnxruntime_c_api.h")
set(FLATOUT_ONNXRUNTIME_LIBRARY "" CACHE FILEPATH "An ONNX Runtime to link into lib/ (optional)")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The program looks for its modules and engines in ../lib.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
if(FLATOUT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(src)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests/unit EXCLUDE_FROM_ALL)
endif()
