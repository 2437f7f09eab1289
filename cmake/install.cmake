# bin/, lib/ and share/ find each other wherever they are put.
include(CMakePackageConfigHelpers)

set(examples "${PROJECT_SOURCE_DIR}/examples/denoise.onnx" "${PROJECT_SOURCE_DIR}/examples/noisy.jpg")
link_into("${PROJECT_BINARY_DIR}/share" flatout "${PROJECT_SOURCE_DIR}/examples")
install(FILES ${examples} LICENSE DESTINATION share/flatout)

set(programs flatout flatout-worker flatout_library)
set(modules "")
foreach(module flatout_png flatout_tiff flatout_vips flatout_cuda)
  if(TARGET ${module})
    list(APPEND modules ${module})
  endif()
endforeach()
set_target_properties(${programs} ${modules} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

# A wheel takes along the libraries that not every system has. It leaves out those of libtiff's and
# libvips' modules: a second libvips or GLib in a Python process hangs it.
install(TARGETS flatout DESTINATION bin)
install(TARGETS flatout-worker ${modules} DESTINATION lib)
install(TARGETS flatout_library EXPORT flatout DESTINATION lib COMPONENT library)
if(FLATOUT_BUNDLE_LIBRARIES)
  foreach(target ${programs})
    # Unlike RUNPATH, RPATH also serves the libraries that these need in turn.
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  endforeach()
  install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:flatout>" RESOLVED_DEPENDENCIES_VAR needed
      MODULES $<$<TARGET_EXISTS:flatout_png>:$<TARGET_FILE_DIR:flatout_library>/flatout_png.so>
      PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|png16|pthread|rt|stdc\\+\\+|z)\\.so")
    foreach(library ${needed})
      cmake_path(GET library FILENAME name)
      file(REAL_PATH "${library}" real)
      file(INSTALL "${real}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib" RENAME "${name}" TYPE FILE)
    endforeach()
  ]])
endif()

install(DIRECTORY include/ DESTINATION include COMPONENT library)
install(EXPORT flatout FILE flatoutConfig.cmake NAMESPACE flatout:: DESTINATION lib/cmake/flatout
  COMPONENT library)
write_basic_package_version_file(flatoutConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/flatoutConfigVersion.cmake" DESTINATION lib/cmake/flatout
  COMPONENT library)
