# The kernel's source is compiled in as a list of bytes, so that the program can be moved.
file(READ blur.cl kernel_hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," kernel_bytes "${kernel_hex}")
file(CONFIGURE OUTPUT blur.cl.inc CONTENT "${kernel_bytes}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS blur.cl)

add_executable(assay-example-blur blur.c device.c image.c npy.c options.c)
target_include_directories(assay-example-blur PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(assay-example-blur PRIVATE assay_marks OpenCL::OpenCL)
install(TARGETS assay-example-blur RUNTIME DESTINATION bin)
