set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

add_executable(make-kernel-record make_kernel_record.c)
target_link_libraries(make-kernel-record PRIVATE assay_core)
