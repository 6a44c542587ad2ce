file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cuprum_sim MODULE ${sources} ../src/module/model.c ../src/os/file.c ../src/os/folder.c ../src/os/pages.c)
set_target_properties(cuprum_sim PROPERTIES OUTPUT_NAME cuprum-sim)
target_include_directories(cuprum_sim PRIVATE ../src ../include)
target_link_libraries(cuprum_sim PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cuprum_sim PRIVATE LINKER:-Bsymbolic)

# ThreadSanitizer keeps one call stack for a thread, and a block's threads have one each.
set_property(SOURCE threads.c PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)

# Its empty lists are a null pointer and a count of 0, which clang would not have added.
target_compile_options(cuprum_sim PRIVATE -fno-sanitize=pointer-overflow)

# This is built as compile.c builds a user's kernels, and not with the project's options. module.c embeds it.
add_library(cuprum_sim_builtin MODULE device/builtin.cpp)
set(as_a_kernel -w -g0 -fno-lto -fvisibility=hidden -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-strict-aliasing -fwrapv
                -fno-sanitize=all -fsanitize=alignment -fsanitize-undefined-trap-on-error)
if(CUPRUM_SANITIZE MATCHES address)
  list(APPEND as_a_kernel -fsanitize=address)
endif()
set_target_properties(cuprum_sim_builtin PROPERTIES COMPILE_OPTIONS "${as_a_kernel}" LINK_OPTIONS -nodefaultlibs
                      LIBRARY_OUTPUT_DIRECTORY "$<1:${CMAKE_CURRENT_BINARY_DIR}>" EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(cuprum_sim_builtin PRIVATE c)
add_dependencies(cuprum_sim cuprum_sim_builtin)
set(built "${CMAKE_CURRENT_BINARY_DIR}/libcuprum_sim_builtin.so")
set_source_files_properties(module.c PROPERTIES OBJECT_DEPENDS "${built}" COMPILE_DEFINITIONS "BUILTIN_OBJECT=\"${built}\"")
