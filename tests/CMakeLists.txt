find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(flatout_tests ${sources})
target_link_libraries(flatout_tests PRIVATE
  flatout_commands flatout_stream GTest::gtest_main)
target_compile_definitions(flatout_tests PRIVATE FLATOUT_SOURCE="${PROJECT_SOURCE_DIR}")
add_test(NAME unit COMMAND flatout_tests --gtest_brief=1)

add_library(test_delegate MODULE program/delegate.cpp)
target_link_libraries(test_delegate PRIVATE flatout_core)
add_dependencies(flatout_tests test_delegate)
