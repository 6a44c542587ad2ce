file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cuprum_sim MODULE ${sources} ../src/module/model.c ../src/os/file.c ../src/os/folder.c ../src/os/pages.c)
set_target_properties(cuprum_sim PROPERTIES OUTPUT_NAME cuprum-sim)
target_include_directories(cuprum_sim PRIVATE ../src ../include)
target_link_libraries(cuprum_sim PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cuprum_sim PRIVATE LINKER:-Bsymbolic)
cuprum_embed(cuprum_sim ../src/transfer/kernels.ptx ../src/transfer/kernels.cu device/link.h device/runtime.hpp
             device/maths.hpp device/sync.hpp device/texture.hpp device/cooperative_groups.h)

# ThreadSanitizer keeps one call stack for a thread, and a block's threads have one each.
set_property(SOURCE threads.c PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)

# Its empty lists are a null pointer and a count of 0, which clang would not have added.
target_compile_options(cuprum_sim PRIVATE -fno-sanitize=pointer-overflow)
