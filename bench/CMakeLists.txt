add_executable(flatout_harness harness.cpp)
target_link_libraries(flatout_harness PRIVATE flatout_measure)
target_include_directories(flatout_harness PRIVATE "${PROJECT_SOURCE_DIR}/tests")
