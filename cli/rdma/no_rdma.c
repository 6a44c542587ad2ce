/* For a build without libibverbs and librdmacm. */
#include "command.h"

int rdma_main(int, char **) {
  fail("this cuprum was built without RDMA. Install libibverbs-dev and librdmacm-dev, and build it again");
}
