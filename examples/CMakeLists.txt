add_executable(histogram histogram.c)
target_link_libraries(histogram PRIVATE cuprum::cuprum)
