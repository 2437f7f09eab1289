add_executable(flatout_harness harness.cpp)
target_link_libraries(flatout_harness PRIVATE flatout_measure)
target_include_directories(flatout_harness PRIVATE "${PROJECT_SOURCE_DIR}/tests")

add_executable(flatout_in_memory in_memory.cpp)
target_link_libraries(flatout_in_memory PRIVATE flatout::flatout flatout_engines)

add_executable(flatout_files files.cpp)
target_link_libraries(flatout_files PRIVATE flatout::flatout)

add_executable(flatout_parallelism parallelism.cpp)
target_link_libraries(flatout_parallelism PRIVATE flatout_commands)
# It links only while core/team.cpp is compiled alone, which the tests' build must notice.
if(NOT FLATOUT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_dependencies(flatout_tests flatout_parallelism)
endif()
