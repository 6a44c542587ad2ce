// Lets the host's C++ compiler build CUDA C: qualifiers, thread indices, and the link to the simulator.
// __global__, __shared__, __launch_bounds__ and __cluster_dims__ stay as words, for sim/rewrite.c to find after
// preprocessing.
#pragma once

#include "link.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(n) __attribute__((aligned(n)))
#define NULL __null

typedef decltype(sizeof 0) size_t;
typedef decltype((char *)0 - (char *)0) ptrdiff_t;

#define SIM_VECTORS(name, T, align2, align4)                                                                           \
  struct name##1 { T x; };                                                                                             \
  struct alignas(align2) name##2 { T x, y; };                                                                          \
  struct name##3 { T x, y, z; };                                                                                       \
  struct alignas(align4) name##4 { T x, y, z, w; };                                                                    \
  inline name##1 make_##name##1(T x) { return {x}; }                                                                   \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                                           \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                                                   \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_VECTORS(char, signed char, 2, 4)
SIM_VECTORS(uchar, unsigned char, 2, 4)
SIM_VECTORS(short, short, 4, 8)
SIM_VECTORS(ushort, unsigned short, 4, 8)
SIM_VECTORS(int, int, 8, 16)
SIM_VECTORS(uint, unsigned, 8, 16)
SIM_VECTORS(long, long, 16, 16)
SIM_VECTORS(ulong, unsigned long, 16, 16)
SIM_VECTORS(longlong, long long, 16, 16)
SIM_VECTORS(ulonglong, unsigned long long, 16, 16)
SIM_VECTORS(float, float, 8, 16)
SIM_VECTORS(double, double, 16, 16)
#undef SIM_VECTORS

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

// What is weak is one thing for all the pieces that are linked together.
__attribute__((weak)) __thread uint3 threadIdx, blockIdx;
__attribute__((weak)) __thread dim3 blockDim, gridDim;
static const int warpSize = SIM_WARP;

extern "C" {
int printf(const char *format, ...);
void *malloc(size_t bytes);
void free(void *memory);
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
__attribute__((weak, visibility("default"))) sim_module_link cupr_sim_module;
}

namespace cupr_sim {
alignas(1024) __attribute__((weak)) unsigned char shared_bytes[SIM_SHARED_BYTES];

// `extern __shared__ T name[];` becomes a reference that is bound to one of these.
struct dynamic_shared {
  template <class T> operator T &() const { return *reinterpret_cast<T *>(+shared_bytes); }
};

// Follows each __shared__ variable, so that blocks which run together can each have their own.
struct shared_variable : sim_place {
  shared_variable(const volatile void *at, size_t size) {
    sim_place *const last = cupr_sim_module.shared;
    static_cast<sim_place &>(*this) = {last, at, size, last ? (last->number + last->bytes + 255) / 256 * 256 : 0};
    cupr_sim_module.shared = this;
  }
};

// Threads take turns on one host thread, so each puts its index back after it has waited.
struct turn {
  const uint3 index = threadIdx, block = blockIdx;
  ~turn() { threadIdx = index, blockIdx = block; }
  const sim_services *operator->() const { return cupr_sim_module.services; }
};

template <class T> constexpr sim_parameter_kind kind_of(const T *) {
  return __is_class(T) || __is_union(T) || sizeof(T) > 8 ? SIM_STRUCT : SIM_INTEGER;
}
template <class T> constexpr sim_parameter_kind kind_of(T *const *) { return SIM_POINTER; }
constexpr sim_parameter_kind kind_of(const float *) { return SIM_FLOAT; }
constexpr sim_parameter_kind kind_of(const double *) { return SIM_FLOAT; }

template <size_t...> struct indices {};
template <size_t N, size_t... I> struct count_to : count_to<N - 1, N - 1, I...> {};
template <size_t... I> struct count_to<0, I...> {
  typedef indices<I...> type;
};

template <class F, F entry> struct kernel;
template <class... A, void (*entry)(A...)> struct kernel<void (*)(A...), entry> : sim_kernel {
  kernel(unsigned thread_limit, dim3 cluster_size, int shares) {
    static const sim_parameter list[] = {{sizeof(A), alignof(A), kind_of(static_cast<const A *>(nullptr))}..., {}};
    for (const sim_kernel *known = cupr_sim_module.kernels; known; known = known->next)
      if (known->function == reinterpret_cast<void (*)()>(entry)) return;
    static_cast<sim_kernel &>(*this) = {cupr_sim_module.kernels,
                                        reinterpret_cast<void (*)()>(entry),
                                        run,
                                        list,
                                        sizeof...(A),
                                        thread_limit,
                                        {cluster_size.x, cluster_size.y, cluster_size.z},
                                        shares};
    cupr_sim_module.kernels = this;
    cupr_sim_module.dynamic_shared = shared_bytes;
  }
  template <size_t... I> static void call(void *const *arguments, indices<I...>) {
    entry(*static_cast<A *>(arguments[I])...);
  }

  static void run(const sim_position *at, void *const *arguments) {
    threadIdx = {at->thread.x, at->thread.y, at->thread.z};
    blockIdx = {at->block.x, at->block.y, at->block.z};
    blockDim = {at->block_size.x, at->block_size.y, at->block_size.z};
    gridDim = {at->grid_size.x, at->grid_size.y, at->grid_size.z};
    call(arguments, typename count_to<sizeof...(A)>::type());
  }
};

// Drops noexcept, which is part of a function's type from C++17.
template <class... A> auto pointer_type(void (*)(A...)) -> void (*)(A...);

template <class T, size_t = sizeof(T)> T *pointer_type(T *);

// A name expression stands for a variable, or for a kernel. A template's launch bounds are not known here.
template <class T, T target> struct named : sim_place {
  explicit named(unsigned long index) {
    static_cast<sim_place &>(*this) = {cupr_sim_module.named, (const volatile void *)target, 0, index};
    cupr_sim_module.named = this;
  }
};
template <class T, T target> struct expression : named<T, target> {
  using named<T, target>::named;
};
template <class... A, void (*entry)(A...)>
struct expression<void (*)(A...), entry> : named<void (*)(A...), entry>, kernel<void (*)(A...), entry> {
  explicit expression(unsigned long index)
      : named<void (*)(A...), entry>(index), kernel<void (*)(A...), entry>(0, 0, 1) {}
};

constexpr unsigned first_of(unsigned threads = 0, unsigned = 0, unsigned = 0) { return threads; }
} // namespace cupr_sim

#include "maths.hpp"
#include "sync.hpp"
#include "texture.hpp"
