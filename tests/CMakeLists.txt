set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
if(ASSAY_HAVE_NVCC)
  add_subdirectory(gpu)
endif()
