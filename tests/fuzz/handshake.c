/* libFuzzer's entry for what a server reads from a client. The input is all that the client says. */
#include "rdma/session.h"

#include <errno.h>
#include <setjmp.h>
#include <string.h>

static const uint8_t *next, *end;
static jmp_buf refused;

static ssize_t receive(int, void *bytes, size_t count, int flags) {
  count = smaller(count, (size_t)(end - next));
  memcpy(bytes, next, count);
  if (!(flags & MSG_PEEK)) next += count;
  return (ssize_t)count;
}

static ssize_t discard(int, const void *, size_t count, int) { return (ssize_t)count; }

static void refuse(const char *message) {
  if (!*message) abort();
  longjmp(refused, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const sockets scripted = {.send = discard, .receive = receive};
  static settings own;
  static session server;
  static pair only;
  if (!own.qps) optind = 0, own = settings_from(1, (char *[]){(char[]){"write_bw"}, nullptr});
  server = (session){
      .set = own, .control = {&scripted, .timeout = 1}, .mtu = IBV_MTU_4096, .bytes = own.bytes, .pairs = &only};
  next = data, end = data + size;
  on_failure = refuse;
  if (setjmp(refused)) return 0;
  handshake_greet(&server);
  const settings *const set = &server.set;
  if (settings_fault(set) || set->server || set->json_file || set->most_memory != own.most_memory ||
      set->bytes > 1 << 30 || !set->moderation || set->moderation > set->tx_depth)
    abort();
  handshake_agree_on_sizes(&server);
  if (!server.cache_line || server.page & (server.page - 1)) abort();
  handshake_swap_address(&server, &only);
  server.control.running = true;
  const tally theirs = handshake_swap_tally(&server, &(tally){});
  if (!(theirs.send_rate >= 0 && theirs.peak_rate >= 0)) abort();
  channel_news(&server.control);
  return 0;
}
