#include "os/pages.h"

#include "os/file.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

static size_t whole_pages(size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  return (bytes + page - 1) / page * page;
}

void *os_pages_map(size_t bytes) {
  bytes = whole_pages(bytes);
  char *const mapped = mmap(nullptr, bytes + OS_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t before = -(uintptr_t)mapped % OS_HUGE_PAGE;
  char *const pages = mapped + before;
  if (before) munmap(mapped, before);
  munmap(pages + bytes, OS_HUGE_PAGE - before);
  madvise(pages, bytes, MADV_HUGEPAGE);
  return pages;
}

void os_pages_dedicate(void *pages, size_t bytes, const char *pci_address) {
  enum { MOST_NODES = 1024, BITS = 8 * sizeof(unsigned long) };
  char path[OS_PATH_MAX], *text;
  size_t length;
  madvise(pages, whole_pages(bytes), MADV_DONTFORK);
  snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/numa_node", pci_address);
  if (os_read_file(path, 1 << 16, &text, &length) != 0) return;
  const long node = strtol(text, nullptr, 10);
  free(text);
  if (node < 0 || node >= MOST_NODES) return;
  unsigned long nodes[MOST_NODES / BITS] = {};
  nodes[node / BITS] = 1UL << node % BITS;
  syscall(SYS_mbind, pages, whole_pages(bytes), MPOL_PREFERRED, nodes, MOST_NODES + 1, 0);
}

void os_pages_unmap(void *pages, size_t bytes) { munmap(pages, whole_pages(bytes)); }

size_t os_available_memory(void) {
  static const char label[] = "MemAvailable:";
  char *text;
  size_t bytes;
  if (os_read_file("/proc/meminfo", 1 << 16, &text, &bytes) != 0) return SIZE_MAX;
  const char *const line = strstr(text, label);
  const size_t available = line ? strtoull(line + sizeof label - 1, nullptr, 10) * 1024 : SIZE_MAX;
  free(text);
  return available;
}

bool os_readable(const void *address) {
  /* The kernel reads the signal set before it refuses the operation. Sandboxes and emulators allow this call. */
  const uintptr_t word = (uintptr_t)address & ~(sizeof(uint64_t) - 1);
  return word && (syscall(SYS_rt_sigprocmask, -1, word, nullptr, sizeof(uint64_t)) == 0 || errno != EFAULT);
}

#ifdef __x86_64__
enum { LINE = 64 };

__attribute__((target("avx"))) static void stream_lines(char *to, const char *from, size_t bytes) {
  for (size_t at = 0; at < bytes; at += LINE) {
    const __m256i low = _mm256_loadu_si256((const void *)(from + at));
    const __m256i high = _mm256_loadu_si256((const void *)(from + at + LINE / 2));
    _mm256_stream_si256((void *)(to + at), low);
    _mm256_stream_si256((void *)(to + at + LINE / 2), high);
  }
  _mm_sfence();
}
#endif

void os_copy_streaming(void *to, const void *from, size_t bytes) {
  size_t done = 0;
#ifdef __x86_64__
  if (bytes >= OS_SMALL_PAGE && __builtin_cpu_supports("avx")) {
    const size_t head = -(uintptr_t)to % LINE, lines = (bytes - head) / LINE * LINE;
    memcpy(to, from, head);
    stream_lines((char *)to + head, (const char *)from + head, lines);
    done = head + lines;
  }
#endif
  memcpy((char *)to + done, (const char *)from + done, bytes - done);
}
