/* Copies between files and memory. */
#include "support.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

static int open_scratch(const void *contents, size_t bytes, int flags) {
  const int file = open(scratch_file("some data", contents, bytes), flags);
  assert_true(file >= 0);
  return file;
}

TEST(a_file_goes_to_every_kind_and_back_at_any_offset) {
  static const size_t sizes[] = {1, 70001, 9 * MIB + 3, 40 * MIB + 1};
  for (size_t i = 0; i < 3 * 5 + 1; i++) {
    const size_t bytes = sizes[i / 5], offset = 4099 * (i % 3);
    unsigned char *const contents = random_bytes(offset + bytes, i), *const back = calloc(1, bytes + 7), *block;
    const int file = open_scratch(contents, offset + bytes, O_RDWR);
    OK(cupr_alloc(stream, bytes + 1, &(cupr_memory_options){.kind = (cupr_memory_kind)(i % 5)}, (void **)&block));
    if (i % 4 == 0) stall(stream);
    fill_bytes(stream, block, 0xee, bytes + 1);
    OK(cupr_copy_from_file(stream, block, file, offset, bytes));
    assert_int_equal(ftruncate(file, 0), 0);
    OK(cupr_copy_to_file(stream, file, 7, block, bytes));
    assert_int_equal(read(file, back, bytes + 7), bytes + 7); /* from the start: its position has not moved */
    expect_same(back + 7, contents + offset, bytes);
    expect_bytes(stream, block + bytes, 0xee, 1);
    OK(cupr_copy(stream, back, block, bytes)); /* the fill came first */
    expect_same(back, contents + offset, bytes);
    close(file);
    free(contents);
    free(back);
    cupr_free(stream, block);
  }
}

typedef struct trickle {
  int file;
  const unsigned char *bytes;
  size_t count;
} trickle;

static void *write_in_dribbles(void *data) {
  const trickle *const job = data;
  ssize_t written = 0;
  for (size_t at = 0; at < job->count && written >= 0; at += (size_t)written)
    written = write(job->file, job->bytes + at, job->count - at < 3001 ? job->count - at : 3001);
  close(job->file);
  return nullptr;
}

TEST(a_pipe_that_gives_a_little_at_a_time_is_read_in_order_until_it_ends) {
  const size_t bytes = 3 * MIB + 5;
  unsigned char *const contents = random_bytes(bytes, 1), *const block = device_block(stream, bytes);
  int ends[2];
  pthread_t thread;
  assert_false(pipe(ends) || fcntl(ends[0], F_SETFL, O_NONBLOCK));
  trickle job = {ends[1], contents, bytes};
  assert_false(pthread_create(&thread, nullptr, write_in_dribbles, &job));
  REFUSED("no offsets", cupr_copy_from_file(stream, block, ends[0], 1, 1));
  OK(cupr_copy_from_file(stream, block, ends[0], 0, bytes - 10));
  FAILS(CUPR_ERR_IO, "it ended first", cupr_copy_from_file(stream, block, ends[0], 0, 11));
  pthread_join(thread, nullptr);
  expect_contents(stream, block, contents, bytes - 10);
  close(ends[0]);
  free(contents);
  cupr_free(stream, block);
}

TEST(a_file_opened_to_append_gets_its_bytes_in_order) {
  unsigned char *const contents = random_bytes(5 * MIB, 1), *const block = device_block(stream, 5 * MIB);
  const int file = open_scratch("head", 4, O_RDWR | O_APPEND);
  OK(cupr_copy(stream, block, contents, 5 * MIB));
  REFUSED("only at its end, offset 4", cupr_copy_to_file(stream, file, 0, block, 1));
  OK(cupr_copy_to_file(stream, file, 4, block, 5 * MIB));
  fill_bytes(stream, block, 0, 5 * MIB);
  OK(cupr_copy_from_file(stream, block, file, 4, 5 * MIB));
  expect_contents(stream, block, contents, 5 * MIB);
  close(file);
  free(contents);
  cupr_free(stream, block);
}

TEST(each_failure_of_a_file_names_its_cause_and_the_stream_goes_on) {
  void *const block = device_block(stream, 40 * MIB);
  const int file = open_scratch("12345", 5, O_RDONLY), full = open("/dev/full", O_WRONLY), folder = open("/", O_RDONLY);
  int ends[2];
  assert_false(pipe(ends) || close(ends[0]));
  fill_bytes(stream, block, 1, 40 * MIB);
  FAILS(CUPR_ERR_IO, "the file ends at 5", cupr_copy_from_file(stream, block, file, 2, 4));
  FAILS(CUPR_ERR_IO, "not open for that", cupr_copy_to_file(stream, file, 0, block, 4));
  FAILS(CUPR_ERR_IO, "No space left", cupr_copy_to_file(stream, full, 0, block, 40 * MIB));
  FAILS(CUPR_ERR_IO, "Broken pipe", cupr_copy_to_file(stream, ends[1], 0, block, MIB));
  FAILS(CUPR_ERR_IO, "Is a directory", cupr_copy_from_file(stream, block, folder, 0, 40 * MIB));
  FAILS(CUPR_ERR_IO, "Bad file descriptor", cupr_copy_from_file(stream, block, -1, 0, 1));
  REFUSED("negative", cupr_copy_from_file(stream, block, file, (uint64_t)-1, 1));
  REFUSED("past the end", cupr_copy_from_file(stream, block, file, 0, 41 * MIB));
  OK(cupr_copy_from_file(stream, nullptr, -1, 0, 0));
  if (cuda_version() >= 10010) {
    OK(cupr_capture_begin(stream, nullptr));
    FAILS(CUPR_ERR_CAPTURE, "can't read or write a file", cupr_copy_from_file(stream, block, file, 0, 1));
    cupr_capture_abort(stream);
  }
  expect_bytes(stream, block, 1, 40 * MIB);
  assert_false(close(file) || close(full) || close(folder) || close(ends[1]));
  cupr_free(stream, block);
}

TEST(a_sockets_time_out_ends_the_copy) {
  int ends[2];
  void *const block = device_block(stream, 1);
  assert_false(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  assert_false(
      setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 10000}, sizeof(struct timeval)));
  FAILS(CUPR_ERR_IO, "time-out", cupr_copy_from_file(stream, block, ends[0], 0, 1));
  close(ends[0]);
  close(ends[1]);
  cupr_free(stream, block);
}

RUN_TESTS(CASE(a_file_goes_to_every_kind_and_back_at_any_offset),
          CASE(a_pipe_that_gives_a_little_at_a_time_is_read_in_order_until_it_ends),
          CASE(a_file_opened_to_append_gets_its_bytes_in_order),
          CASE(each_failure_of_a_file_names_its_cause_and_the_stream_goes_on), CASE(a_sockets_time_out_ends_the_copy))
