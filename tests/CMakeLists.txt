if(NOT TARGET GTest::gtest_main)
  find_package(GTest REQUIRED)
endif()
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(flatout_tests ${sources})
target_link_libraries(flatout_tests PRIVATE
  flatout_commands flatout_stream GTest::gtest_main)
target_compile_definitions(flatout_tests PRIVATE FLATOUT_SOURCE="${PROJECT_SOURCE_DIR}")
set_target_properties(flatout_tests PROPERTIES UNITY_BUILD ${FLATOUT_UNITY})
add_test(NAME unit COMMAND flatout_tests --gtest_brief=1)

add_library(test_delegate MODULE program/delegate.cpp)
target_link_libraries(test_delegate PRIVATE flatout_core)
if(NOT CMAKE_CROSSCOMPILING)
  add_dependencies(flatout_tests test_delegate flatout_examples)
endif()

if(TARGET flatout_cuda_host)
  file(GLOB simulator CONFIGURE_DEPENDS simulator/*.cpp)
  add_library(simulated_cuda MODULE ${simulator})
  target_link_libraries(simulated_cuda PRIVATE flatout_cuda_host)
  # The kernel has nvcc's pragmas, and so many forms that optimising them costs more than it saves.
  set_source_files_properties(simulator/kernel_on_warps.cpp PROPERTIES COMPILE_OPTIONS "-O0;-Wno-unknown-pragmas")
  add_dependencies(flatout_tests simulated_cuda)
endif()

# These link only under the fuzz preset; see scripts/fuzz.
add_executable(graph_fuzzer fuzz/graph_fuzzer.cpp)
target_link_libraries(graph_fuzzer PRIVATE flatout_stream)
target_link_options(graph_fuzzer PRIVATE -fsanitize=fuzzer)
add_executable(explain_fuzzer fuzz/explain_fuzzer.cpp)
target_link_libraries(explain_fuzzer PRIVATE flatout_evidence flatout_diagnose flatout_report)
target_link_options(explain_fuzzer PRIVATE -fsanitize=fuzzer)
