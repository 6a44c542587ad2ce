/* Host memory, by the page. */
#ifndef OS_PAGES_H
#define OS_PAGES_H

#include <stddef.h>

enum { OS_SMALL_PAGE = 4096, OS_HUGE_PAGE = 2 << 20 };

/* Untouched memory, on huge pages where the system gives them. NULL on failure. */
void *os_pages_map(size_t bytes);

/* Before such pages are touched and pinned: prefers the NUMA node of a PCI device, and leaves them out of forked
 * children, so that copy-on-write never moves them from under that device. */
void os_pages_dedicate(void *pages, size_t bytes, const char *pci_address);

void os_pages_unmap(void *pages, size_t bytes);

/* How much could be touched now without swapping. SIZE_MAX if the system won't say. */
size_t os_available_memory(void);

/* Whether the CPU could read this address. True if the system won't say. */
bool os_readable(const void *address);

/* memcpy whose stores go past the cache, for data that this core will not read again. */
void os_copy_streaming(void *to, const void *from, size_t bytes);

#endif
