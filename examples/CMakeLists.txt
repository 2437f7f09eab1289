# Alone, this builds against an installed flatout: cmake -S examples -B out -DCMAKE_PREFIX_PATH=...
cmake_minimum_required(VERSION 4.4)
project(flatout_examples LANGUAGES CXX)
if(NOT TARGET flatout::flatout)
  find_package(flatout 0.2 REQUIRED)
endif()

add_custom_target(flatout_examples)
foreach(name file memory rows tensors tuning)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE flatout::flatout)
  add_dependencies(flatout_examples example_${name})
endforeach()
