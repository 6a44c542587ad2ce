file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(cuprum_objects OBJECT ${sources})
target_include_directories(cuprum_objects PRIVATE . ../include)
target_compile_definitions(cuprum_objects PRIVATE CUPRUM_VERSION="${PROJECT_VERSION}")
target_compile_options(cuprum_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(cuprum_objects PRIVATE Threads::Threads)
if(CUPRUM_DLPACK_HEADERS)
  set_source_files_properties(share/dlpack.c PROPERTIES COMPILE_DEFINITIONS HAVE_DLPACK
                                                        INCLUDE_DIRECTORIES "${CUPRUM_DLPACK_HEADERS}")
else()
  message(STATUS "No dlpack/dlpack.h (libdlpack-dev): the DLPack calls will return CUPR_ERR_UNSUPPORTED")
endif()
if(CUPRUM_NVTX_HEADERS)
  set_source_files_properties(stream/profile.c PROPERTIES COMPILE_DEFINITIONS HAVE_NVTX
    INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/driver/for_nvtx" COMPILE_OPTIONS "-isystem;${CUPRUM_NVTX_HEADERS}")
  # NVTX calls its own functions through pointers of other types.
  set_property(SOURCE stream/profile.c APPEND PROPERTY COMPILE_OPTIONS $<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
else()
  message(STATUS "No nvtx3/ (from the CUDA toolkit, or NVIDIA's nvidia-nvtx wheel): ranges and names will do nothing")
endif()
set_property(SOURCE driver/loader.c PROPERTY COMPILE_DEFINITIONS SIM_LIBRARY="libcuprum-sim.so"
             SIM_INSTALL_DIR="${CMAKE_INSTALL_FULL_LIBDIR}" SIM_BUILD_DIR="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

# Both libraries are made from one merged object whose inner names are local, so that a static link can't clash with a
# program's names. With GCC, merging is also where the hot paths are inlined across files. Clang's AddressSanitizer adds
# a common symbol, which can't be local.
set(merged "${CMAKE_CURRENT_BINARY_DIR}/cuprum.o")
set(open "${CMAKE_CURRENT_BINARY_DIR}/cuprum-open.o")
set(merge "${CMAKE_LINKER}")
if(CUPRUM_COVERAGE)
  target_compile_options(cuprum_objects PRIVATE --coverage -O0 -fprofile-update=atomic)
elseif(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT CUPRUM_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  target_compile_options(cuprum_objects PRIVATE -flto)
  set(merge "${CMAKE_C_COMPILER}" -nostdlib -fPIC -flto -flto-partition=one -flinker-output=nolto-rel)
endif()
add_custom_command(OUTPUT "${merged}" "${open}"
  COMMAND ${merge} -r -o "${open}" $<TARGET_OBJECTS:cuprum_objects>
  COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=cupr_*" "--keep-global-symbol=___asan_*" "${open}" "${merged}"
  DEPENDS cuprum_objects $<TARGET_OBJECTS:cuprum_objects> COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(cuprum_merged DEPENDS "${merged}")

add_library(cuprum SHARED "${merged}")
set_target_properties(cuprum PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINKER_LANGUAGE C)
target_link_options(cuprum PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cuprum.map" LINKER:-Bsymbolic)
add_library(cuprum_static STATIC "${merged}")
set_target_properties(cuprum_static PROPERTIES OUTPUT_NAME cuprum LINKER_LANGUAGE C EXPORT_NAME static)

# The same code with its inner names, for the tests that reach inside.
add_library(cuprum_inside INTERFACE)
target_include_directories(cuprum_inside INTERFACE . ../include)
target_link_libraries(cuprum_inside INTERFACE "${open}" Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(cuprum_inside cuprum_merged cuprum_sim)

foreach(library cuprum cuprum_static)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${library} PRIVATE ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})
  add_dependencies(${library} cuprum_merged cuprum_sim)
endforeach()
add_library(cuprum::cuprum ALIAS cuprum)
add_library(cuprum::static ALIAS cuprum_static)
