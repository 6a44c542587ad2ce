/* Preloaded, it plays nvidia-peermem for Soft-RoCE: simulated device memory is open just while it is being registered,
 * so the CPU still can't touch it. With FAKE_SHORT_REGION, the card gets only the first page. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/mman.h>

__attribute__((visibility("default"))) struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
                                                                       uint64_t iova, unsigned access) {
  typeof(&ibv_reg_mr_iova2) real;
  *(void **)&real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
  if (getenv("FAKE_SHORT_REGION")) return real(pd, addr, 4096, iova, access);
  mprotect(addr, length, PROT_READ | PROT_WRITE);
  struct ibv_mr *const region = real(pd, addr, length, iova, access);
  mprotect(addr, length, PROT_NONE);
  return region;
}
