/* NCCL on cuprum's streams and memory, with one MPI rank for each GPU: mpirun -n GPUS allreduce */
#include "example.h"

#include <mpi.h>
#include <nccl.h>

enum { COUNT = 1 << 20 };

/* The ranks of one machine count off its GPUs. */
static cupr_device *own_gpu(void) {
  MPI_Comm machine;
  int place;
  cupr_device *gpu;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &place);
  MPI_Comm_free(&machine);
  CUPR_MUST(cupr_device_get(place, &gpu));
  return gpu;
}

int main(int argc, char **argv) {
  static int values[COUNT];
  int rank, ranks, *own, *sums;
  cupr_stream *stream;
  ncclUniqueId id;
  ncclComm_t all;
  gpus_or_skip();
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  cupr_device *const gpu = own_gpu();
  CUPR_MUST(cupr_device_push(gpu)); /* NCCL takes the thread's current GPU */
  if (!rank) MUST(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  MUST(ncclCommInitRank(&all, ranks, id, rank));

  for (int i = 0; i < COUNT; i++) values[i] = i + rank;
  CUPR_MUST(cupr_stream_create(gpu, NULL, &stream));
  CUPR_MUST(CUPR_ALLOC(stream, COUNT, &own));
  CUPR_MUST(CUPR_ALLOC(stream, COUNT, &sums));
  CUPR_MUST(cupr_copy(stream, own, values, sizeof values));
  MUST(ncclAllReduce(own, sums, COUNT, ncclInt, ncclSum, all, cupr_stream_handle(stream)));
  cupr_free(stream, own); /* in stream order, so after the reduction */
  for (int i = 0; i < COUNT; i++) values[i] = -1;
  CUPR_MUST(cupr_copy(stream, values, sums, sizeof values));
  for (int i = 0; i < COUNT; i++) MUST(values[i] != ranks * i + ranks * (ranks - 1) / 2);

  cupr_free(stream, sums);
  MUST(ncclCommDestroy(all));
  cupr_stream_destroy(stream);
  CUPR_MUST(cupr_device_pop(gpu));
  if (!rank) printf("The sums over %d rank%s are right.\n", ranks, ranks == 1 ? "" : "s");
  return MPI_Finalize();
}
