# The CUDA programs of known truth.

function(configure_cuda_test target)
  target_compile_options(${target} PRIVATE -Xcompiler=-Wall,-Wextra
                         "$<$<BOOL:${ASSAY_WERROR}>:--Werror=all-warnings>")
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE assay_marks Threads::Threads)
  set_target_properties(${target} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin"
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endfunction()

# nvcc spends seconds on each file's headers, so a program's files are compiled as one.
function(join_cuda_sources variable folder)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"${folder}/\\0\"\n" OUTPUT_VARIABLE lines)
  string(JOIN "" text ${lines})
  set(${variable} "${CMAKE_CURRENT_BINARY_DIR}/${folder}.cu" PARENT_SCOPE)
  file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${folder}.cu" CONTENT "${text}")
endfunction()

# Built twice, because with a default stream for each thread the runtime calls a second set of
# driver functions (_ptsz, _ptds), which the agent must hook too.
function(add_cuda_truth name folder)
  join_cuda_sources(sources ${folder} ${ARGN})
  foreach(stream legacy per-thread)
    add_executable(${name}-${stream} ${sources})
    target_compile_options(${name}-${stream} PRIVATE --default-stream=${stream})
    configure_cuda_test(${name}-${stream})
  endforeach()
  set_target_properties(${name}-legacy PROPERTIES OUTPUT_NAME ${name})
endfunction()

add_cuda_truth(cuda-truth cuda_truth
  main.cu kernels.cu counts.cu waits.cu ranges.cu bottlenecks.cu endings.cu)

add_executable(task-steps-cuda task_machine.cu)
configure_cuda_test(task-steps-cuda)
target_link_libraries(task-steps-cuda PRIVATE task_steps)
set_target_properties(task-steps-cuda PROPERTIES
  INSTALL_RPATH "$ORIGIN/../../lib" BUILD_WITH_INSTALL_RPATH ON)

add_library(planted MODULE cuda_memory/planted.cu)
configure_cuda_test(planted)

add_cuda_truth(cuda-memory cuda_memory
  main.cu steps.cu allocations.cu pools.cu driver.cu history.cu)
foreach(target cuda-memory-legacy cuda-memory-per-thread)
  # The tests name lines of its source, whatever the build type.
  target_compile_options(${target} PRIVATE -g)
  target_link_libraries(${target} PRIVATE cuda)
  add_dependencies(${target} planted)
endforeach()

add_executable(cuda-counters cuda_counters/main.cu)
configure_cuda_test(cuda-counters)
target_link_libraries(cuda-counters PRIVATE libassay)
set_target_properties(cuda-counters PROPERTIES
  INSTALL_RPATH "$ORIGIN/../../lib" BUILD_WITH_INSTALL_RPATH ON)

add_executable(cuda-fingerprints fingerprints.cu)
configure_cuda_test(cuda-fingerprints)
target_include_directories(cuda-fingerprints PRIVATE "${PROJECT_SOURCE_DIR}/src")

add_executable(cuda-capture cuda_capture/main.cu cuda_capture/memory.cu cuda_capture/launches.cu
  cuda_capture/company.cu cuda_capture/graphs.cu cuda_capture/subjects.cu)
configure_cuda_test(cuda-capture)
target_link_libraries(cuda-capture PRIVATE cuda)

foreach(format cubin ptx fatbin)
  set(module "${PROJECT_BINARY_DIR}/tests/bin/formats.${format}")
  add_custom_command(OUTPUT "${module}" DEPENDS cuda_capture/formats.cu cuda_capture/job.cuh
    COMMAND "${CMAKE_CUDA_COMPILER}" --${format} -arch=$<IF:$<STREQUAL:${format},cubin>,sm_90,sm_75>
            -o "${module}" "${CMAKE_CURRENT_SOURCE_DIR}/cuda_capture/formats.cu" VERBATIM)
  target_sources(cuda-capture PRIVATE "${module}")
  set_source_files_properties("${module}" PROPERTIES HEADER_FILE_ONLY ON)
endforeach()
