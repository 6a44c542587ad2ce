file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(cuprum_objects OBJECT ${sources})
target_include_directories(cuprum_objects PUBLIC . ../include)
target_compile_definitions(cuprum_objects PRIVATE CUPRUM_VERSION="${PROJECT_VERSION}")
target_compile_options(cuprum_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(cuprum_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
cuprum_embed(cuprum_objects transfer/kernels.ptx)
set_property(SOURCE driver/loader.c PROPERTY COMPILE_DEFINITIONS SIM_LIBRARY="libcuprum-sim.so"
             SIM_INSTALL_DIR="${CMAKE_INSTALL_FULL_LIBDIR}" SIM_BUILD_DIR="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

add_library(cuprum SHARED $<TARGET_OBJECTS:cuprum_objects>)
set_target_properties(cuprum PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(cuprum PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cuprum.map" LINKER:-Bsymbolic)

# The static library is one object whose inner names are local, so that they can't clash with a program's.
set(merged "${CMAKE_CURRENT_BINARY_DIR}/cuprum.o")
add_custom_command(OUTPUT "${merged}"
  COMMAND "${CMAKE_LINKER}" -r -o "${merged}" $<TARGET_OBJECTS:cuprum_objects>
  COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=cupr_*" "${merged}"
  DEPENDS cuprum_objects $<TARGET_OBJECTS:cuprum_objects> COMMAND_EXPAND_LISTS VERBATIM)
add_library(cuprum_static STATIC "${merged}")
set_target_properties(cuprum_static PROPERTIES OUTPUT_NAME cuprum LINKER_LANGUAGE C EXPORT_NAME static)

foreach(library cuprum cuprum_static)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${library} PRIVATE ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})
  add_dependencies(${library} cuprum_sim)
endforeach()
add_library(cuprum::cuprum ALIAS cuprum)
add_library(cuprum::static ALIAS cuprum_static)
