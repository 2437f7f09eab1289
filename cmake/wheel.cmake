# What pip cannot bring along for a build: the system's packages and ONNX Runtime's headers.
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/system-packages" COMMAND_ERROR_IS_FATAL ANY)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT FLATOUT_ONNXRUNTIME_INCLUDE_DIR)
  set(FLATOUT_ONNXRUNTIME_INCLUDE_DIR "${PROJECT_BINARY_DIR}/onnxruntime/include")
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/scripts/fetch.py" headers "${PROJECT_BINARY_DIR}")
endif()
execute_process(OUTPUT_VARIABLE FLATOUT_WHEELS_DIR COMMAND_ERROR_IS_FATAL ANY
  COMMAND "${Python_EXECUTABLE}" -c
    "import importlib.metadata as found; print(found.distribution('openvino').locate_file(''), end='')")
