/* What the simulator and a compiled kernel agree on. It includes nothing, since kernels see no system header. */
#ifndef SIM_DEVICE_LINK_H
#define SIM_DEVICE_LINK_H

enum { SIM_WARP = 32, SIM_SHARED_BYTES = 227 * 1024 };

typedef struct sim_dim {
  unsigned x, y, z;
} sim_dim;

typedef struct sim_position {
  sim_dim thread, block, block_size, grid_size;
} sim_position;

typedef enum sim_parameter_kind { SIM_INTEGER, SIM_FLOAT, SIM_POINTER, SIM_STRUCT } sim_parameter_kind;

typedef struct sim_parameter {
  unsigned bytes, alignment;
  sim_parameter_kind kind;
} sim_parameter;

typedef struct sim_kernel {
  struct sim_kernel *next;
  void (*function)(void);
  void (*run_thread)(const sim_position *position, void *const *arguments);
  const sim_parameter *parameters;
  unsigned count;
  unsigned max_threads; /* from __launch_bounds__, or 0 */
  sim_dim cluster;      /* from __cluster_dims__; x is 0 if it has none */
  int uses_shared;
} sim_kernel;

/* What a texture's or a surface's handle points to. Formats, modes and flags are CUDA's numbers. */
typedef struct sim_texture {
  char *data; /* NULL once it is destroyed */
  unsigned long size[3], row_pitch, slice_pitch;
  int format, edges[3], interpolate;
  unsigned channels, channel_bytes, flags;
  float border[4];
} sim_texture;

/* Each of these may run the block's other threads before it returns. */
typedef struct sim_services {
  /* Waits for the block's living threads. Returns how many voted, and sets how many there are. */
  unsigned (*barrier)(int vote, unsigned *living);
  /* Waits for the living lanes of the mask, and gets their values. Returns those lanes. */
  unsigned (*exchange)(unsigned mask, unsigned long long value, unsigned long long values[SIM_WARP]);
  /* Waits for the living threads of the grid, or else of the cluster. */
  void (*meet)(int whole_grid);
  sim_dim (*cluster_size)(void);
  /* Where the cluster's block of this rank has what is at the address in this block's shared memory. */
  void *(*shared_of)(const volatile void *address, unsigned rank);
  void (*sleep)(unsigned nanoseconds);
  void (*trap)(int assertion);
  unsigned long long (*nanoseconds)(void);
} sim_services;

/* A __shared__ variable that a kernel has come to, or the address of a name expression. */
typedef struct sim_place {
  struct sim_place *next;
  const volatile void *address;
  unsigned long bytes, number; /* the number is a variable's offset among them all, or an expression's index */
} sim_place;

/* The one export of a compiled module. */
typedef struct sim_module_link {
  sim_kernel *kernels;
  const sim_services *services;
  unsigned char *dynamic_shared;
  sim_place *shared, *named;
} sim_module_link;

#endif
