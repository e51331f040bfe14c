# Unit and property tests, one program for each test_*.c, on a sanitised copy of the sources.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka>=1.1)

list(APPEND folders report report/views report/formats summary record analysis module codec event base)
list(TRANSFORM folders REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
file(GLOB sources CONFIGURE_DEPENDS ${folders})
list(APPEND sources ../../src/supervise/symbols.c ../../src/supervise/code_places.c)
list(APPEND sources ../../src/tensor/view.c ../../src/jobs/replay/rules.c
  ../../src/jobs/replay/places.c ../../src/loader/chunks.c ../../src/loader/conveyor.c)

set(sanitisers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_library(assay_sanitised STATIC ${sources} support.c synthetic_run.c)
target_compile_options(assay_sanitised PUBLIC ${sanitisers} -fno-omit-frame-pointer -O1 -g)
target_link_options(assay_sanitised PUBLIC ${sanitisers})
# assay_core comes second, and so gives only what the folders above leave undefined.
target_link_libraries(assay_sanitised PUBLIC assay_core PkgConfig::CMOCKA)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE assay_sanitised)
endforeach()
target_sources(test_task_energy PRIVATE simulated_sensor.c)
target_compile_definitions(test_task_energy PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
