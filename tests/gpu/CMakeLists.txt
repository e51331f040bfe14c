# The CUDA program of known truth. It is built twice, because with a default stream for each thread
# the runtime calls a second set of driver functions (_ptsz, _ptds), which the agent must hook too.

foreach(stream legacy per-thread)
  set(target cuda-truth-${stream})
  add_executable(${target} truth.cu)
  target_compile_options(${target} PRIVATE --default-stream=${stream} -Xcompiler=-Wall,-Wextra
                         "$<$<BOOL:${ASSAY_WERROR}>:--Werror=all-warnings>")
  target_link_libraries(${target} PRIVATE assay_marks Threads::Threads)
  set_target_properties(${target} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endforeach()
set_target_properties(cuda-truth-legacy PROPERTIES OUTPUT_NAME cuda-truth)
