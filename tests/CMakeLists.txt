find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.c)
add_library(test_support STATIC support.c ${scenarios})
target_include_directories(test_support PUBLIC . ../include ../src)
target_link_libraries(test_support PUBLIC PkgConfig::cmocka Threads::Threads ${CMAKE_DL_LIBS})

set(own_cache "CUPRUM_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")

# These reach inside the library. The others use it as any program does.
set(white_box test_failures test_module test_nvrtc test_replay test_simulator test_symbols)

file(GLOB programs CONFIGURE_DEPENDS test_*.c test_*.cpp)
foreach(source IN LISTS programs)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE test_support)
  if(name IN_LIST white_box)
    target_link_libraries(${name} PRIVATE cuprum_inside)
  else()
    target_link_libraries(${name} PRIVATE cuprum::cuprum)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;${own_cache}" TIMEOUT 240)
endforeach()

add_executable(cplusplus_11 test_cplusplus.cpp)
target_link_libraries(cplusplus_11 PRIVATE test_support cuprum::cuprum)
set_target_properties(cplusplus_11 PROPERTIES CXX_STANDARD 11)
add_test(NAME cplusplus_11 COMMAND cplusplus_11)
set_tests_properties(cplusplus_11 PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;${own_cache}" TIMEOUT 240)

foreach(function malloc calloc realloc aligned_alloc strdup mmap pthread_create)
  target_link_options(test_failures PRIVATE LINKER:--wrap=${function})
endforeach()

set_tests_properties(test_failures test_missing PROPERTIES LABELS exhaustive COST 100 TIMEOUT 600)

# The plain paths under the fast ones.
foreach(name test_batch test_copy test_file test_pitched test_staging)
  add_test(NAME ${name}_unstaged COMMAND ${name})
  set_tests_properties(${name}_unstaged PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;CUPRUM_COPY_THREADS=0" TIMEOUT 240)
endforeach()
# tests/versions.py runs the whole suite on each version. Advice changed its form between these two.
foreach(version 12.1 12.2)
  add_test(NAME test_kinds_cuda_${version} COMMAND test_kinds)
  set_tests_properties(test_kinds_cuda_${version} PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;CUPRUM_SIM_CUDA=${version}")
endforeach()

if(CUPRUM_DLPACK_HEADERS)
  target_compile_definitions(test_dlpack PRIVATE HAVE_DLPACK)
  target_include_directories(test_dlpack SYSTEM PRIVATE "${CUPRUM_DLPACK_HEADERS}")
endif()

if(CUPRUM_NVTX_HEADERS)
  add_library(fake_profiler MODULE fake_profiler.c)
  target_include_directories(fake_profiler SYSTEM PRIVATE "${CUPRUM_NVTX_HEADERS}")
  add_dependencies(test_profile fake_profiler)
endif()

add_executable(soak soak.c)
target_link_libraries(soak PRIVATE test_support cuprum::cuprum)
add_test(NAME soak COMMAND soak 3)
add_executable(unload unload.c)
target_include_directories(unload PRIVATE ../include)
target_link_libraries(unload PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME unload COMMAND unload $<TARGET_FILE:cuprum>)
set_tests_properties(soak unload PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;${own_cache}" TIMEOUT 240)

add_executable(feature_table feature_table.c)
target_link_libraries(feature_table PRIVATE cuprum::cuprum)
add_test(NAME feature_table_is_current COMMAND bash -c [[diff <("${@:2}") <(grep '^| `[a-z_]*` |' "$1")]] -
         "${PROJECT_SOURCE_DIR}/docs/compatibility.md" ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:feature_table>)

if(CUPRUM_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzz_library fuzz/targets.c)
  target_link_libraries(fuzz_library PRIVATE cuprum_inside -fsanitize=fuzzer)
  set(handshake rdma/channel.c rdma/flags.c rdma/handshake.c rdma/settings.c rdma/sockets.c memory/names.c)
  list(TRANSFORM handshake PREPEND ../cli/)
  add_executable(fuzz_handshake fuzz/handshake.c ${handshake})
  target_link_libraries(fuzz_handshake PRIVATE cuprum_cli PkgConfig::rdma -fsanitize=fuzzer)
  add_custom_target(fuzzers DEPENDS fuzz_library fuzz_handshake cuprum_sim)
endif()

add_library(stub_driver MODULE stub_driver.c)
add_dependencies(test_process stub_driver histogram)

add_test(NAME solver COMMAND solver)
set_tests_properties(solver PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;${own_cache}" PASS_REGULAR_EXPRESSION "[1-9][0-9] of [0-9]+ passes were replayed, and the solutions are identical")

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
if(TARGET cuprum_command)
  add_library(fake_machine MODULE fake_machine.c)
  target_include_directories(fake_machine PRIVATE ../include)
  set_target_properties(fake_machine PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                                                LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/fake")
  if(TARGET PkgConfig::rdma)
    foreach(name fake_card fake_direct_access fake_peer_memory)
      add_library(${name} MODULE rdma/${name}.c)
      target_include_directories(${name} PRIVATE ../include)
      target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
      set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/fake")
    endforeach()
  endif()
  file(GLOB scripts CONFIGURE_DEPENDS cli_*.py)
  foreach(script IN LISTS scripts)
    get_filename_component(name "${script}" NAME_WE)
    add_test(NAME ${name} COMMAND "${Python3_EXECUTABLE}" -B "${script}" -v)
    set_tests_properties(${name} PROPERTIES TIMEOUT 240
                         ENVIRONMENT "CUPRUM_COMMAND=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cuprum;CUPRUM_DRIVER=sim;${own_cache}")
  endforeach()
endif()

add_test(NAME reference_is_current COMMAND "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/scripts/reference" --check)
add_test(NAME exports COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/exports" "${CMAKE_NM}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
if(NOT CUPRUM_SANITIZE AND NOT CUPRUM_COVERAGE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME docs COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/docs/check.py"
                             "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" "${CMAKE_C_COMPILER}")
  set_tests_properties(docs PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;${own_cache}" TIMEOUT 240)
endif()

add_test(NAME builtin_ptx_is_current COMMAND "${PROJECT_SOURCE_DIR}/scripts/builtin-ptx" --check)

find_path(CUPRUM_CUDA_HEADERS nvrtc.h HINTS ${CUDAToolkit_INCLUDE_DIRS} DOC "A folder with CUDA 13's cuda.h and nvrtc.h")
if(CUPRUM_CUDA_HEADERS)
  file(STRINGS "${CUPRUM_CUDA_HEADERS}/cuda.h" cuda_13 REGEX "define CUDA_VERSION 1[3-9]")
endif()
if(cuda_13)
  target_compile_definitions(test_occupancy PRIVATE HAVE_CUDA_OCCUPANCY_H)
  target_include_directories(test_occupancy SYSTEM PRIVATE "${CUPRUM_CUDA_HEADERS}")
else()
  message(STATUS "No headers of CUDA 13: the test against cuda_occupancy.h will be skipped")
endif()

add_executable(abi_facts abi/facts.c)
target_include_directories(abi_facts PRIVATE ../src)
add_test(NAME abi COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/abi/check.py" "${CUPRUM_CUDA_HEADERS}"
                          "${CMAKE_C_COMPILER}" ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:abi_facts>)
set_tests_properties(abi PROPERTIES SKIP_RETURN_CODE 77)

if(CUDAToolkit_NVCC_EXECUTABLE)
  set(fatbin "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/answer.fatbin")
  add_custom_command(OUTPUT "${fatbin}" DEPENDS answer.cu VERBATIM
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -fatbin -arch=sm_75 -o "${fatbin}" "${CMAKE_CURRENT_SOURCE_DIR}/answer.cu")
  add_custom_target(answer_fatbin ALL DEPENDS "${fatbin}")
  cuprum_nvcc(test_linked SOURCES linked.cu)
  target_compile_definitions(test_linked PRIVATE HAVE_NVCC)
else()
  message(STATUS "No nvcc: the tests of a fatbin and of linked kernels will be skipped")
endif()
