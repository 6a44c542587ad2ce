# How everything in this project is compiled, and where it goes in the build tree.

if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 16 OR
   CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_LESS 22)
  message(FATAL_ERROR "cuprum is built with GCC 16 or Clang 22, or later, but ${CMAKE_C_COMPILER} is version "
                      "${CMAKE_C_COMPILER_VERSION}. Name another in CC, and use a new build folder.")
endif()

# The public headers stay valid C11 and C++11, for the programs that include them.
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# bin/ and lib/ work wherever they are copied together.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wcast-qual -Wundef -Wformat=2 -Wwrite-strings)
if(CUPRUM_WERROR)
  list(APPEND warnings -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes;-D_GNU_SOURCE>")
# The driver wants the reserved bytes of its unions to be zero, and GCC would otherwise clear only the member that is named.
add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-fzero-init-padding-bits=unions>)
if(CUPRUM_SANITIZE)
  add_compile_options(-fsanitize=${CUPRUM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CUPRUM_SANITIZE})
endif()

if(CUPRUM_COVERAGE)
  add_link_options(--coverage)
endif()

# cuprum_nvcc(target SOURCES file.cu... [FLAGS flag...]) links nvcc's objects and the CUDA runtime into a target.
# CMake's own CUDA language would slow each configure, and confuse clang-tidy.
set(CUPRUM_NVCC_TARGETS "-gencode=arch=compute_75,code=compute_75;-gencode=arch=compute_90,code=sm_90"
    CACHE STRING "The GPUs that nvcc builds the benchmark, the examples and the tests for")
function(cuprum_nvcc target)
  find_program(CUPRUM_NVCC_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12 g++
               DOC "The C++ compiler behind nvcc, which in CUDA 13.0 refuses GCC 16")
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "SOURCES;FLAGS")
  foreach(source IN LISTS given_SOURCES)
    get_filename_component(source "${source}" ABSOLUTE)
    file(RELATIVE_PATH object "${CMAKE_CURRENT_SOURCE_DIR}" "${source}.o")
    string(REPLACE / _ object "${object}")
    add_custom_command(OUTPUT ${object} DEPENDS "${source}" DEPFILE ${object}.d VERBATIM
      COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -c -std=c++20 -ccbin "${CUPRUM_NVCC_HOST_COMPILER}" ${CUPRUM_NVCC_TARGETS}
              ${given_FLAGS} "-I${PROJECT_SOURCE_DIR}/include" -MD -MF ${object}.d -o ${object} "${source}")
    target_sources(${target} PRIVATE ${object})
  endforeach()
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()
