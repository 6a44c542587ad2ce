foreach(name histogram solver)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE cuprum::cuprum)
endforeach()
