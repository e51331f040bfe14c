add_executable(assay-example-spikes
  backend_cpu.c csv.c edge_list.c main.c names.c network.c number.c options.c simulate.c
  support.c text.c)
target_link_libraries(assay-example-spikes PRIVATE assay_marks m)

# A fused multiply-add rounds once where the model rounds twice, which would move a spike.
target_compile_options(assay-example-spikes PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>")

if(ASSAY_HAVE_NVCC)
  target_sources(assay-example-spikes PRIVATE
    backend_cuda.c backend_tuned.c cuda_support.c kernels.cu kernels_tuned.cu)
  # CUB would otherwise put NVTX ranges of its own among the program's phases.
  target_compile_definitions(assay-example-spikes PRIVATE SPIKES_HAVE_CUDA NVTX_DISABLE)
  target_include_directories(assay-example-spikes SYSTEM PRIVATE
    ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  set_target_properties(assay-example-spikes PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endif()

install(TARGETS assay-example-spikes RUNTIME DESTINATION bin)
