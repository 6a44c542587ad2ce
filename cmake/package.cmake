# `make package` makes a tarball and a Debian package of all that is installed.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The cuprum maintainers")
set(CPACK_PACKAGE_VENDOR cuprum)
set(CPACK_PACKAGE_DESCRIPTION "A small C library over NVIDIA's driver API, a simulated driver for machines with no GPU,
and a command that measures how fast data reaches a GPU.")
set(CPACK_PACKAGE_FILE_NAME "cuprum-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++") # for the simulator's kernels
include(CPack)
