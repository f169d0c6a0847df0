// Times MPI's own collectives of f32, and memcpy, for collectives.py.
//
// usage: open_mpi SAMPLES [BYTES TRIPS]...
// Prints a line "NAME BYTES SECONDS" for each sample, with the time of one call
// on the slowest rank. BYTES is the size of the whole tensor.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { kMaxRanks = 64, kHugePage = 2 << 20 };
static int rank, ranks;

static void allReduce(const float *in, float *out, int count) {
  MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void allGather(const float *in, float *out, int count) {
  MPI_Allgather(in, count / ranks, MPI_FLOAT, out, count / ranks, MPI_FLOAT,
                MPI_COMM_WORLD);
}

static void reduceScatterBlock(const float *in, float *out, int count) {
  MPI_Reduce_scatter_block(in, out, count / ranks, MPI_FLOAT, MPI_SUM,
                           MPI_COMM_WORLD);
}

static void reduceScatter(const float *in, float *out, int count) {
  int counts[kMaxRanks];
  for (int i = 0; i < ranks; ++i)
    counts[i] = count / ranks;
  MPI_Reduce_scatter(in, out, counts, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void copy(const float *in, float *out, int count) {
  memcpy(out, in, count * sizeof(float));
}

static const struct Call {
  const char *name;
  void (*run)(const float *in, float *out, int count);
} kCalls[] = {{"all_reduce", allReduce},
              {"all_gather", allGather},
              {"reduce_scatter/block", reduceScatterBlock},
              {"reduce_scatter/counts", reduceScatter},
              {"memcpy", copy}};

static float *allocateOnes(size_t bytes) {
  bytes = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  float *data = aligned_alloc(kHugePage, bytes);
  if (!data) {
    perror("open_mpi");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  for (size_t i = 0; i < bytes / sizeof(float); ++i)
    data[i] = 1;
  return data;
}

static double timeCall(const struct Call *call, float *in, float *out,
                       int count, long trips) {
  MPI_Barrier(MPI_COMM_WORLD);
  double start = MPI_Wtime();
  for (long trip = 0; trip < trips; ++trip) {
    call->run(in, out, count);
    in[1] = out[0];
  }
  double seconds = (MPI_Wtime() - start) / trips;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

int main(int argc, char **argv) {
#ifdef __GLIBC__
  // MPI allocates temporaries in each call. Kept, they cause no page faults.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
#endif
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc < 2 || ranks > kMaxRanks)
    MPI_Abort(MPI_COMM_WORLD, 2);
  int samples = atoi(argv[1]);
  for (int arg = 2; arg + 1 < argc; arg += 2) {
    long bytes = atol(argv[arg]), trips = atol(argv[arg + 1]);
    float *in = allocateOnes(bytes), *out = allocateOnes(bytes);
    for (size_t i = 0; i < sizeof(kCalls) / sizeof(*kCalls); ++i) {
      for (int sample = -1; sample < samples; ++sample) { // One to warm up.
        double seconds =
            timeCall(&kCalls[i], in, out, bytes / sizeof(float), trips);
        if (rank == 0 && sample >= 0)
          printf("%s %ld %.6e\n", kCalls[i].name, bytes, seconds);
      }
    }
    free(in);
    free(out);
  }
  return MPI_Finalize();
}
