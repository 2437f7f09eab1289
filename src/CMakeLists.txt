include("${FLATOUT_LIBRARIES}")
find_path(ONNXRUNTIME_HEADERS onnxruntime_c_api.h REQUIRED NO_CACHE
  HINTS "${FLATOUT_ONNXRUNTIME_INCLUDE_DIR}" PATH_SUFFIXES onnxruntime)
find_path(OPENVINO_HEADERS openvino/c/openvino.h REQUIRED NO_CACHE
  HINTS "${FLATOUT_WHEELS_DIR}/openvino/include")
find_program(FLATC flatc REQUIRED)

# Compiling a dozen files as one parses and instantiates their headers once, and is several times as
# quick. So the private names in one part must differ. The lints take each file alone.
set(CMAKE_UNITY_BUILD ${FLATOUT_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
# The first includes itself for each instruction set, and a benchmark links its own for the second.
set_source_files_properties(stream/cpu/kernels/kernels.cpp core/team.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A static library of everything in one folder. Each part uses only those defined before it.
function(add_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/src/stream/cuda/[^/]*$")
  add_library(flatout_${name} STATIC ${sources})
  target_link_libraries(flatout_${name} ${ARGN})
endfunction()

add_part(core PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(flatout_core PUBLIC .)
target_compile_definitions(flatout_core PUBLIC FLATOUT_VERSION="${PROJECT_VERSION}")

add_part(records PUBLIC flatout_core)

add_part(graph PUBLIC flatout_core PRIVATE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf pugixml
  ZLIB::ZLIB)
target_compile_definitions(flatout_graph PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
set(generated "${PROJECT_BINARY_DIR}/generated")
add_custom_command(OUTPUT "${generated}/layout_generated.h" DEPENDS graph/tflite/layout.fbs VERBATIM
  COMMAND "${FLATC}" --cpp -o "${generated}" "${CMAKE_CURRENT_SOURCE_DIR}/graph/tflite/layout.fbs")
target_sources(flatout_graph PRIVATE "${generated}/layout_generated.h")
target_include_directories(flatout_graph SYSTEM PRIVATE "${generated}" "${FLATBUFFERS_HEADERS}")

add_part(evidence PUBLIC flatout_records PRIVATE flatout_graph nlohmann_json::nlohmann_json
  simdjson::simdjson SQLite3::SQLite3 PkgConfig::re2 ZLIB::ZLIB ${CSV_LIBRARY}
  tomlplusplus::tomlplusplus)

add_part(stream PUBLIC flatout_graph hwy::hwy)
if(FLATOUT_CUDA)
  add_subdirectory(stream/cuda)
endif()

add_part(engines PUBLIC flatout_graph flatout_records PRIVATE flatout_evidence flatout_stream)
target_include_directories(flatout_engines SYSTEM PRIVATE
  "${ONNXRUNTIME_HEADERS}" "${OPENVINO_HEADERS}" "${VULKAN_HEADERS}")

link_into("${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" wheels "${FLATOUT_WHEELS_DIR}")
link_into("${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" libonnxruntime.so.1 "${FLATOUT_ONNXRUNTIME_LIBRARY}")

file(GLOB image_sources CONFIGURE_DEPENDS image/*.cpp)
add_library(flatout_image STATIC ${image_sources})
target_link_libraries(flatout_image PUBLIC flatout_core)

add_part(pipeline PUBLIC flatout_records flatout_engines flatout_image)
# Lets the compiler vectorise the clamping of samples.
target_compile_options(flatout_pipeline PRIVATE -fno-trapping-math)
add_part(measure PUBLIC flatout_engines flatout_image cereal::cereal
  PRIVATE flatout_evidence PkgConfig::re2)
target_include_directories(flatout_measure SYSTEM PRIVATE "${BOOST_MATH_HEADERS}")
add_part(diagnose PUBLIC flatout_records)
add_part(tune PUBLIC flatout_measure flatout_diagnose)
add_part(report PUBLIC flatout_records PRIVATE nlohmann_json::nlohmann_json)
find_file(CHART_LIBRARY NAMES chart.umd.min.js chart.umd.js chart.min.js REQUIRED NO_CMAKE_FIND_ROOT_PATH
  HINTS /usr/share/nodejs/chart.js/dist /usr/share/javascript/chart.js)
foreach(part style.css elements.js charts.js timeline.js page.js)
  cmake_path(GET part STEM name)
  file(READ report/page/${part} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/${part})
endforeach()
file(READ "${CHART_LIBRARY}" library)
configure_file(report/page/page_template.h.in "${generated}/page_template.h" @ONLY)
target_include_directories(flatout_report SYSTEM PRIVATE "${generated}")
add_part(commands PUBLIC flatout_pipeline flatout_tune flatout_evidence)

add_part(cli PUBLIC flatout_commands flatout_report)

file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_library(flatout_library SHARED ${api_sources})
add_library(flatout::flatout ALIAS flatout_library)
target_link_libraries(flatout_library PRIVATE flatout_cli)
target_include_directories(flatout_library PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)
target_compile_features(flatout_library INTERFACE cxx_std_20)
set_target_properties(flatout_library PROPERTIES OUTPUT_NAME flatout EXPORT_NAME flatout)

add_executable(flatout-worker worker/main.cpp)
target_link_libraries(flatout-worker PRIVATE flatout_measure)
set_target_properties(flatout-worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

file(GLOB program_sources CONFIGURE_DEPENDS program/*.cpp)
add_executable(flatout ${program_sources})
target_link_libraries(flatout PRIVATE flatout_cli CLI11::CLI11)
add_dependencies(flatout flatout-worker)
# The archives that a board's build links cannot go into a shared library.
if(NOT CMAKE_CROSSCOMPILING)
  add_dependencies(flatout flatout_library)
endif()
if(TARGET flatout_cuda)
  add_dependencies(flatout flatout_cuda)
endif()

# A module that the program opens when it first meets an image file.
function(add_codec name package)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${package})
  file(GLOB sources CONFIGURE_DEPENDS "image/${name}/*.cpp")
  add_library(flatout_${name} MODULE ${sources})
  target_link_libraries(flatout_${name} PRIVATE flatout_image PkgConfig::${name} ${ARGN})
  set_target_properties(flatout_${name} PROPERTIES PREFIX "")
  add_dependencies(flatout flatout_${name})
endfunction()

if(FLATOUT_IMAGE_FILES)
  find_package(PkgConfig REQUIRED)
  add_codec(png "libpng;libisal;libexif")
  add_codec(tiff "libtiff-4>=4.5" pugixml)
  add_codec(vips "vips>=8.14")
endif()
