/* Copies that stay on the host, on the copy workers if they are large. */
#include "base/workers.h"
#include "os/pages.h"
#include "transfer/staging.h"

#include <string.h>

constexpr size_t PIECE = 128 * KIB;
constexpr size_t SIDE_PIECE = 4 * MIB;

static void copy_piece(void *data, size_t piece) {
  const copy_work *const whole = data;
  const size_t offset = piece * PIECE;
  os_copy_streaming((char *)whole->to + offset, (const char *)whole->from + offset,
                    min_size(PIECE, whole->bytes - offset));
}

void host_copy(void *to, const void *from, size_t bytes) {
  if (bytes < WORTH_WAKING)
    memcpy(to, from, bytes);
  else
    workers_run(round_up(bytes, PIECE) / PIECE, copy_piece,
                &(copy_work){(uintptr_t)to, (uintptr_t)from, bytes, .route = ROUTE_ANY});
}

typedef struct side_copy {
  host_side *side;
  char *memory;
  size_t bytes;
} side_copy;

static void move_side_piece(void *data, size_t piece) {
  const side_copy *const whole = data;
  const size_t at = piece * SIDE_PIECE;
  whole->side->move(whole->side, whole->memory + at, at, min_size(SIDE_PIECE, whole->bytes - at));
}

void host_side_move(host_side *side, char *memory, size_t bytes) {
  if (side->in_order)
    side->move(side, memory, 0, bytes);
  else
    workers_run(round_up(bytes, SIDE_PIECE) / SIDE_PIECE, move_side_piece, &(side_copy){side, memory, bytes});
}
