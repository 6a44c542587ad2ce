/* Small programs, one for each part of the library, that check their results and pass a failure up.
 *
 * They are played with each call failing in turn, with each entry point missing, after a fault, and on many threads at
 * once. So none syncs the device, which would ruin another's capture, and a wrong result aborts the process. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include "support.h"

/* All that a scenario makes is kept here, so that it can be ended wherever the scenario stopped. */
typedef struct props {
  cupr_stream *streams[4]; /* the first is there from the start */
  cupr_event *events[2];
  void *blocks[6];
  void *registered;
  cupr_graph *graphs[3];
  cupr_replay *replay;
  cupr_image *images[2];
  cupr_module *module;
  cupr_array *array;
  cupr_texture *textures[2];
  cupr_pool *pool;
} props;

/* One thread's. */
typedef struct stage {
  props made;
  size_t bytes;               /* how much to move: from 1 KiB to what it started as */
  unsigned char *data, *back; /* random bytes, and room for as many */
  unsigned char *wide;        /* 2 MiB of room, whatever `bytes` is */
  unsigned salt;              /* new for each play, so that an earlier result is never right */
  int file;
  _Atomic unsigned lent; /* things that the library owes a release of */
} stage;

typedef struct scenario {
  const char *name;
  cupr_status (*run)(stage *on, props *made);
  /* The starts of the entry points that only a fast path calls, with spaces between. Their failure must not show. */
  const char *dispensable;
  cupr_feature needs[2]; /* the zero feature is always there */
  bool compiles;         /* and so is slow */
} scenario;

/* NULL past the last. */
const scenario *scenario_at(size_t nth);
bool scenario_can_run(const scenario *which);

/* Starts the driver, and loads the kernels. */
void scenarios_start(void);
stage *stage_new(uint64_t seed, size_t bytes);
void stage_free(stage *on);

/* Runs it up to its first failure. What it has made stays until stage_clear, which can be called again if it fails. */
cupr_status stage_run(stage *on, const scenario *which);
void stage_clear(stage *on);
/* Both, for a scenario that must succeed. */
void stage_play(stage *on, const scenario *which);

/* Plays each quick one. Those whose features are missing must be refused, with the words in the message. */
void play_or_be_refused(const char *words);

/* Gives the thread a known message, which only a failure may replace. */
void mark_message(void);
bool message_is_marked(void);

/* For the scenarios themselves. */
#define SCENARIO(name) static cupr_status name(stage *on, props *made)
#define NAMED(function) .name = #function, .run = function
#define OWN (made->streams[0])
extern const scenario memory_scenarios[], kernel_scenarios[], graph_scenarios[];
extern struct scenario_kernels {
  cupr_kernel *add, *reverse;
} kernels;

const unsigned char *fresh_data(const stage *on);
/* Copies the memory back, and compares. */
cupr_status check_copy(stage *on, cupr_stream *by, const void *memory, const void *wanted, size_t bytes);
cupr_status check_word(stage *on, const void *memory, unsigned wanted);
/* A word of device memory that holds the salt. */
cupr_status make_word(stage *on, void **memory);
cupr_status add_to(cupr_stream *by, void *word, unsigned amount);
cupr_status pass_on(stage *on, cupr_stream *from, cupr_stream *to);

#endif
