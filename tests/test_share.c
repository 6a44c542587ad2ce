/* Memory and events between two real processes, and dma-bufs. */
#include "support.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 1001, CHANNEL = 100, GUEST_SECONDS = 60 };
static const cupr_memory_options SHAREABLE = {.shareable = true, .alignment = 4096};
static int channel = CHANNEL;

static void tell(const void *message, size_t bytes) {
  assert_int_equal(send(channel, message, bytes, MSG_NOSIGNAL), bytes);
}
static void hear(void *message, size_t bytes) { assert_int_equal(recv(channel, message, bytes, MSG_WAITALL), bytes); }
static void signal_other(void) { tell("", 1); }
static void await_other(void) { hear(&(char){}, 1); }

/* All that the guest can map: the driver's whole allocation. */
static void expect_nothing_else_in_sight(const unsigned char *block) {
  CUdeviceptr base;
  size_t bytes;
  OK(cupr_device_push(gpu));
  assert_false(RAW(cuMemGetAddressRange_v2)(&base, &bytes, (uintptr_t)block));
  assert_true(base % (2 * MIB) == 0 && bytes == 2 * MIB);
  unsigned char *const page = pinned_block(stream, bytes);
  assert_false(RAW(cuMemcpyAsync)((uintptr_t)page, base, bytes, cupr_stream_handle(stream)));
  OK(cupr_device_pop(gpu));
  OK(cupr_stream_sync(stream));
  memset(page + ((uintptr_t)block - base), 0, BYTES);
  expect_bytes(stream, page, 0, bytes);
  cupr_free(stream, page);
}

static void be_the_guest(void) {
  cupr_ticket tickets[3];
  cupr_event *filled, *answered;
  void *block;
  size_t bytes;
  hear(tickets, sizeof tickets);
  OK(cupr_memory_import(gpu, &tickets[0], &block, &bytes));
  assert_int_equal(bytes, BYTES);
  REFUSED("already", cupr_memory_import(gpu, &tickets[0], &(void *){}, nullptr));
  cupr_free(stream, block);
  OK(cupr_memory_import(gpu, &tickets[0], &block, nullptr));
  assert_int_equal(statistics(CUPR_MEMORY_DEVICE).held_bytes, 0);
  OK(cupr_event_import(gpu, &tickets[1], &filled));
  OK(cupr_event_import(gpu, &tickets[2], &answered));
  REFUSED("past the end", cupr_fill(stream, block, "x", 1, BYTES + 1));
  signal_other();

  await_other();
  OK(cupr_stream_wait(stream, filled));
  expect_bytes(stream, block, 1, BYTES);
  expect_nothing_else_in_sight(block);
  stall(stream);
  OK(CUPR_LAUNCH(stream, kernel("store"), CUPR_GRID(2, 64), block, (size_t)BYTES, 2));
  OK(cupr_event_record(answered, stream));
  signal_other();
  OK(cupr_release(block));
  await_other();
  cupr_event_destroy(filled);
  cupr_event_destroy(answered);
}

/* This program again, as the other process. */
__attribute__((constructor)) static void run_as_guest(void) {
  if (!getenv("CUPRUM_TEST_GUEST")) return;
  alarm(GUEST_SECONDS);
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  test_begin(nullptr);
  be_the_guest();
  exit(test_end(nullptr));
}

static pid_t start_guest(void) {
  int ends[2];
  pid_t guest;
  const char *const command[] = {"sh", "-c", "exec $CUPRUM_TEST_EMULATOR \"$0\" --guest", built_path("test_share"),
                                 nullptr};
  posix_spawn_file_actions_t actions;
  assert_false(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], CHANNEL);
  setenv("CUPRUM_TEST_GUEST", "1", 1);
  assert_false(posix_spawn(&guest, "/bin/sh", &actions, nullptr, (char *const *)(uintptr_t)command, environ));
  unsetenv("CUPRUM_TEST_GUEST");
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  channel = ends[0];
  return guest;
}

static cupr_event *shareable_event(cupr_ticket *ticket) {
  cupr_event *event;
  OK(cupr_event_create(gpu, &(cupr_event_options){.shareable = true}, &event));
  OK(cupr_event_export(event, ticket));
  return event;
}

TEST(two_processes_take_turns_on_a_block_and_see_no_other_bytes) {
  cupr_ticket tickets[3];
  void *secret, *block, *neighbour;
  OK(cupr_alloc_dedicated(gpu, 2 * MIB, nullptr, &secret));
  fill_bytes(stream, secret, 0x5e, 2 * MIB);
  OK(cupr_release(secret));
  OK(cupr_alloc(stream, BYTES, &SHAREABLE, &block));
  OK(cupr_alloc_dedicated(gpu, BYTES, nullptr, &neighbour));
  fill_bytes(stream, neighbour, 0x5e, BYTES);
  OK(cupr_memory_export(block, &tickets[0]));
  cupr_event *const filled = shareable_event(&tickets[1]), *const answered = shareable_event(&tickets[2]);
  const pid_t guest = start_guest();
  tell(tickets, sizeof tickets);
  await_other();

  stall(stream);
  fill_bytes(stream, block, 1, BYTES);
  OK(cupr_event_record(filled, stream));
  signal_other();
  await_other();
  OK(cupr_event_sync(answered));
  expect_bytes(stream, block, 2, BYTES);
  signal_other();
  int status;
  assert_true(waitpid(guest, &status, 0) == guest && !status);
  close(channel);
  cupr_event_destroy(filled);
  cupr_event_destroy(answered);
  cupr_free(stream, block);
  cupr_free(stream, neighbour);
}

TEST(mistaken_exports_and_tickets_are_refused) {
  cupr_ticket ticket, of_event;
  cupr_event *const plain = new_event(false), *const shared = shareable_event(&of_event), *event;
  char *block, *const cached = device_block(stream, 4 * MIB);
  void *memory;
  OK(cupr_alloc_dedicated(gpu, BYTES, &SHAREABLE, (void **)&block));
  REFUSED(".shareable", cupr_memory_export(cached, &ticket));
  REFUSED("not the start", cupr_memory_export(block + 1, &ticket));
  REFUSED(".shareable", cupr_event_export(plain, &ticket));
  REFUSED("only device memory",
          cupr_alloc(stream, 1, &(cupr_memory_options){CUPR_MEMORY_PINNED, .shareable = true}, &memory));
  REFUSED("timing", cupr_event_create(gpu, &(cupr_event_options){.timing = true, .shareable = true}, &event));
  OK(cupr_memory_export(block, &ticket));
  REFUSED("own", cupr_memory_import(gpu, &ticket, &memory, nullptr));
  REFUSED("for an event", cupr_memory_import(gpu, &of_event, &memory, nullptr));
  REFUSED("for memory", cupr_event_import(gpu, &ticket, &event));
  REFUSED("damaged", cupr_memory_import(gpu, &(cupr_ticket){{0}}, &memory, nullptr));
  ticket.bytes[70] ^= 1;
  REFUSED("damaged", cupr_memory_import(gpu, &ticket, &memory, nullptr));
  if (cuda_version() >= 10010) {
    OK(cupr_capture_begin(stream, nullptr));
    FAILS(CUPR_ERR_CAPTURE, "processes share", cupr_event_record(shared, stream));
    FAILS(CUPR_ERR_CAPTURE, "processes share", cupr_stream_wait(stream, shared));
    cupr_capture_abort(stream);
  }
  cupr_event_destroy(plain);
  cupr_event_destroy(shared);
  cupr_free(stream, block);
  cupr_free(stream, cached);
}

TEST(a_dma_buf_covers_the_block) {
  void *block;
  int descriptor, supported = 0;
  size_t offset;
  OK(cupr_alloc_dedicated(gpu, BYTES, &SHAREABLE, &block));
  const cupr_status status = cupr_memory_export_dma_buf(block, nullptr, &descriptor, &offset);
  if (cuda_version() >= 11070) OK(cupr_device_attribute(gpu, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, &supported));
  if (!supported) FAILS(CUPR_ERR_UNSUPPORTED, "needs", status);
  OK(cupr_release(block));
  NEEDS_CUDA(11070);
  SKIP_UNLESS(supported, "needs a GPU with dma-buf");
  OK(status);
  assert_true(lseek(descriptor, 0, SEEK_END) >= (off_t)(offset + BYTES));
  assert_false(close(descriptor));
}

RUN_TESTS(CASE(two_processes_take_turns_on_a_block_and_see_no_other_bytes),
          CASE(mistaken_exports_and_tickets_are_refused), CASE(a_dma_buf_covers_the_block))
