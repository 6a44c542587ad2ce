find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC support.c)
target_include_directories(test_support PUBLIC ../include ../src)
target_link_libraries(test_support PUBLIC PkgConfig::cmocka Threads::Threads ${CMAKE_DL_LIBS})
cuprum_embed(test_support kernels.cu features.cu hungry.cu launches.cu textures.cu)

set(own_cache "CUPRUM_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")

# These reach inside the library. The others use it as any program does.
set(white_box test_module test_nvrtc test_replay test_simulator test_symbols)

file(GLOB programs CONFIGURE_DEPENDS test_*.c test_*.cpp)
foreach(source IN LISTS programs)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded")
  target_link_libraries(${name} PRIVATE test_support)
  if(name IN_LIST white_box)
    target_link_libraries(${name} PRIVATE cuprum_objects)
    add_dependencies(${name} cuprum_sim)
  else()
    target_link_libraries(${name} PRIVATE cuprum::cuprum)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;${own_cache}" TIMEOUT 240)
endforeach()

# The plain paths under the fast ones: no staging, and the oldest driver.
foreach(name test_batch test_copy test_file test_pitched test_staging)
  add_test(NAME ${name}_unstaged COMMAND ${name})
  set_tests_properties(${name}_unstaged PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;CUPRUM_COPY_THREADS=0" TIMEOUT 240)
endforeach()
foreach(name test_alloc test_capture test_growable test_keeps test_kinds test_launch_kinds test_occupancy test_symbols test_peer test_pool test_programs test_replay
             test_share test_stream test_value)
  add_test(NAME ${name}_cuda_9.0 COMMAND ${name})
  set_tests_properties(${name}_cuda_9.0 PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;CUPRUM_SIM_CUDA=9.0" TIMEOUT 240)
endforeach()

# Advice changed its form in CUDA 12.2.
foreach(version 12.1 12.2)
  add_test(NAME test_kinds_cuda_${version} COMMAND test_kinds)
  set_tests_properties(test_kinds_cuda_${version} PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;CUPRUM_SIM_CUDA=${version}")
endforeach()

if(CUPRUM_DLPACK_HEADERS)
  target_compile_definitions(test_dlpack PRIVATE HAVE_DLPACK)
  target_include_directories(test_dlpack SYSTEM PRIVATE "${CUPRUM_DLPACK_HEADERS}")
endif()

add_library(stub_driver MODULE stub_driver.c)
add_dependencies(test_process stub_driver histogram)

add_test(NAME solver COMMAND solver)
set_tests_properties(solver PROPERTIES ENVIRONMENT "CUPRUM_DRIVER=sim;${own_cache}" PASS_REGULAR_EXPRESSION "[1-9][0-9] of [0-9]+ passes were replayed, and the solutions are identical")

find_package(Python3 3.9 COMPONENTS Interpreter)
if(TARGET cuprum_command AND Python3_FOUND)
  file(GLOB scripts CONFIGURE_DEPENDS cli_*.py)
  foreach(script IN LISTS scripts)
    get_filename_component(name "${script}" NAME_WE)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B "${script}" -v)
    set_tests_properties(${name} PROPERTIES TIMEOUT 240
                         ENVIRONMENT "CUPRUM_COMMAND=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cuprum;CUPRUM_DRIVER=sim;${own_cache}")
  endforeach()
endif()

add_test(NAME builtin_ptx_is_current COMMAND "${PROJECT_SOURCE_DIR}/scripts/builtin-ptx" --check)

find_path(CUPRUM_CUDA_HEADERS nvrtc.h HINTS ${CUDAToolkit_INCLUDE_DIRS} DOC "A folder with CUDA 13's cuda.h and nvrtc.h")
if(CUPRUM_CUDA_HEADERS)
  file(STRINGS "${CUPRUM_CUDA_HEADERS}/cuda.h" cuda_13 REGEX "define CUDA_VERSION 1[3-9]")
endif()
if(cuda_13)
  add_library(nvidias_facts OBJECT abi/facts.c)
  target_compile_definitions(nvidias_facts PRIVATE AGAINST_NVIDIA)
  target_include_directories(nvidias_facts PRIVATE ../src)
  target_include_directories(nvidias_facts SYSTEM PRIVATE "${CUPRUM_CUDA_HEADERS}")
  target_sources(test_abi PRIVATE abi/facts.c $<TARGET_OBJECTS:nvidias_facts>)
  target_compile_definitions(test_abi PRIVATE HAVE_CUDA_H)
  target_compile_definitions(test_occupancy PRIVATE HAVE_CUDA_OCCUPANCY_H)
  target_include_directories(test_occupancy SYSTEM PRIVATE "${CUPRUM_CUDA_HEADERS}")
else()
  message(STATUS "No headers of CUDA 13: the tests against cuda.h and cuda_occupancy.h will be skipped")
endif()

if(CUDAToolkit_NVCC_EXECUTABLE)
  set(fatbin "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/answer.fatbin")
  add_custom_command(OUTPUT "${fatbin}" DEPENDS answer.cu VERBATIM
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -fatbin -arch=sm_75 -o "${fatbin}" "${CMAKE_CURRENT_SOURCE_DIR}/answer.cu")
  add_custom_target(answer_fatbin ALL DEPENDS "${fatbin}")
  add_custom_command(OUTPUT linked.o DEPENDS linked.cu VERBATIM
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -c -arch=sm_75 -o linked.o "${CMAKE_CURRENT_SOURCE_DIR}/linked.cu")
  target_sources(test_linked PRIVATE linked.o)
  target_compile_definitions(test_linked PRIVATE HAVE_NVCC)
  target_link_libraries(test_linked PRIVATE CUDA::cudart_static stdc++)
else()
  message(STATUS "No nvcc: the tests of a fatbin and of linked kernels will be skipped")
endif()
