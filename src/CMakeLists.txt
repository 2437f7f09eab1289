find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(Threads REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_path(ONNXRUNTIME_HEADERS onnxruntime_c_api.h REQUIRED NO_CACHE
  HINTS "${FLATOUT_ONNXRUNTIME_INCLUDE_DIR}" PATH_SUFFIXES onnxruntime)

# A static library of everything in one folder. Each part uses only those defined before it.
function(add_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.cpp")
  add_library(flatout_${name} STATIC ${sources})
  target_link_libraries(flatout_${name} ${ARGN})
endfunction()

add_part(core PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(flatout_core PUBLIC .)
set_target_properties(flatout_core PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(flatout_records INTERFACE)
target_link_libraries(flatout_records INTERFACE flatout_core)

add_part(graph PUBLIC flatout_core PRIVATE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(flatout_graph PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)

add_part(stream PUBLIC flatout_graph hwy::hwy)

add_part(engines PUBLIC flatout_graph PRIVATE flatout_stream)
target_include_directories(flatout_engines SYSTEM PRIVATE "${ONNXRUNTIME_HEADERS}")
if(FLATOUT_ONNXRUNTIME_LIBRARY)
  file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  file(CREATE_LINK "${FLATOUT_ONNXRUNTIME_LIBRARY}"
    "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libonnxruntime.so.1" SYMBOLIC)
endif()

add_library(flatout_image STATIC image/image.cpp)
target_link_libraries(flatout_image PUBLIC flatout_core)

add_part(pipeline PUBLIC flatout_records flatout_engines flatout_image)
# Lets the compiler vectorise the clamping of samples.
target_compile_options(flatout_pipeline PRIVATE -fno-trapping-math)
add_part(report PUBLIC flatout_records PRIVATE nlohmann_json::nlohmann_json)
add_part(commands PUBLIC flatout_pipeline)

add_executable(flatout cli/main.cpp cli/interrupts.cpp)
target_link_libraries(flatout PRIVATE flatout_commands flatout_report CLI11::CLI11)
target_compile_definitions(flatout PRIVATE FLATOUT_VERSION="${PROJECT_VERSION}")

# A module that the program opens when it first meets an image file.
function(add_codec name package)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET "${package}")
  file(GLOB sources CONFIGURE_DEPENDS "image/${name}/*.cpp")
  add_library(flatout_${name} MODULE ${sources})
  target_link_libraries(flatout_${name} PRIVATE flatout_core PkgConfig::${name})
  set_target_properties(flatout_${name} PROPERTIES PREFIX "")
  add_dependencies(flatout flatout_${name})
endfunction()

if(FLATOUT_IMAGE_FILES)
  find_package(PkgConfig REQUIRED)
  add_codec(tiff "libtiff-4>=4.5")
  add_codec(vips "vips>=8.14")
endif()
