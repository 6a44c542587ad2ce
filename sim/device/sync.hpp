// How a kernel's threads meet: barriers, warp functions, atomics and fences. Also its clocks and traps.
#pragma once

namespace cupr_sim {
template <class T> struct same {
  typedef T type;
};

inline unsigned lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % SIM_WARP; }

template <class To, class From> inline To bits_as(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

// The values of the lanes that met.
template <class T> struct warp {
  unsigned long long values[SIM_WARP];
  const unsigned lanes;
  warp(unsigned mask, T value) : lanes(turn()->exchange(mask, bits_as<unsigned long long>(value), values)) {}
  T operator[](unsigned index) const { return bits_as<T>(values[index]); }

  template <class Test> unsigned where(Test test) const {
    unsigned found = 0;
    for (unsigned i = 0; i < SIM_WARP; i++) found |= unsigned((lanes >> i & 1) && test((*this)[i])) << i;
    return found;
  }

  template <class Join> T reduce(Join join) const {
    T result = (*this)[unsigned(__builtin_ctz(lanes))];
    for (unsigned rest = lanes; rest &= rest - 1;) result = join(result, (*this)[unsigned(__builtin_ctz(rest))]);
    return result;
  }
};

// `source` counts from the start of the caller's group of `width` lanes. Outside the group, a lane gets its own value.
template <class T> inline T shuffle(unsigned mask, T value, int source, int width) {
  const warp<T> all(mask, value);
  return source >= 0 && source < width ? all[(lane() & -unsigned(width)) + unsigned(source)] : value;
}

template <class T, class Change> inline T update(T *address, Change change) {
  T before, after;
  __atomic_load(address, &before, __ATOMIC_RELAXED);
  do after = change(before);
  while (!__atomic_compare_exchange(address, &before, &after, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  return before;
}

inline int vote(int predicate, unsigned *living) { return int(turn()->barrier(predicate, living)); }
} // namespace cupr_sim

inline int __syncthreads_count(int predicate) {
  unsigned living;
  return cupr_sim::vote(predicate, &living);
}
inline int __syncthreads_and(int predicate) { return !__syncthreads_count(!predicate); }
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline void __syncthreads() { __syncthreads_count(0); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return cupr_sim::warp<int>(mask, predicate).where([](int vote) { return vote != 0; });
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return !__ballot_sync(mask, !predicate); }
inline void __syncwarp(unsigned mask = ~0U) { __ballot_sync(mask, 0); }

// Lanes never run in step here, which CUDA allows.
inline unsigned __activemask() { return 1U << cupr_sim::lane(); }

template <class T> inline unsigned __match_any_sync(unsigned mask, T value) {
  return cupr_sim::warp<T>(mask, value).where([=](T other) { return other == value; });
}

template <class T>
inline auto __shfl_sync(unsigned mask, T value, int source, int width = SIM_WARP) -> decltype(+value) {
  return cupr_sim::shuffle(mask, +value, source & (width - 1), width);
}
template <class T>
inline auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = SIM_WARP) -> decltype(+value) {
  return cupr_sim::shuffle(mask, +value, int(cupr_sim::lane()) % width - int(delta), width);
}
template <class T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = SIM_WARP) -> decltype(+value) {
  return cupr_sim::shuffle(mask, +value, int(cupr_sim::lane()) % width + int(delta), width);
}
// This one may also read from an earlier group.
template <class T>
inline auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = SIM_WARP) -> decltype(+value) {
  const unsigned own = cupr_sim::lane(), source = own ^ (unsigned(flip) % SIM_WARP);
  return cupr_sim::shuffle(mask, +value, int(source <= (own | unsigned(width - 1)) ? source : own), SIM_WARP);
}

#define SIM_OPERATION(atomic, reduction, expression)                                                                   \
  template <class T> inline T atomic(T *address, typename cupr_sim::same<T>::type b) {                                 \
    return cupr_sim::update(address, [=](T a) { return T(expression); });                                              \
  }                                                                                                                    \
  template <class T> inline T atomic##_block(T *address, typename cupr_sim::same<T>::type b) {                         \
    return atomic(address, b);                                                                                         \
  }                                                                                                                    \
  template <class T> inline T atomic##_system(T *address, typename cupr_sim::same<T>::type b) {                        \
    return atomic(address, b);                                                                                         \
  }                                                                                                                    \
  reduction
#define SIM_REDUCTION(name, expression)                                                                                \
  template <class T> inline T name(unsigned mask, T value) {                                                           \
    return cupr_sim::warp<T>(mask, value).reduce([](T a, T b) { return T(expression); });                              \
  }
SIM_OPERATION(atomicAdd, SIM_REDUCTION(__reduce_add_sync, a + b), a + b)
SIM_OPERATION(atomicMin, SIM_REDUCTION(__reduce_min_sync, b < a ? b : a), b < a ? b : a)
SIM_OPERATION(atomicMax, SIM_REDUCTION(__reduce_max_sync, b > a ? b : a), b > a ? b : a)
SIM_OPERATION(atomicAnd, SIM_REDUCTION(__reduce_and_sync, a &b), a &b)
SIM_OPERATION(atomicOr, SIM_REDUCTION(__reduce_or_sync, a | b), a | b)
SIM_OPERATION(atomicXor, SIM_REDUCTION(__reduce_xor_sync, a ^ b), a ^ b)
SIM_OPERATION(atomicSub, , a - b)
SIM_OPERATION(atomicExch, , ((void)a, b))
SIM_OPERATION(atomicInc, , a >= b ? 0 : a + 1)
SIM_OPERATION(atomicDec, , a == 0 || a > b ? b : a - 1)
#undef SIM_OPERATION
#undef SIM_REDUCTION

inline void __nanosleep(unsigned nanoseconds) { cupr_sim::turn()->sleep(nanoseconds); }

// A failed exchange is how a lock spins, so it gives the block's other threads a turn.
template <class T>
inline T atomicCAS(T *address, typename cupr_sim::same<T>::type expected, typename cupr_sim::same<T>::type desired) {
  const T before = cupr_sim::update(address, [=](T a) { return a == expected ? desired : a; });
  if (before != expected) __nanosleep(0);
  return before;
}

inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __threadfence_system(); }
inline void __threadfence_block() {}

template <class T> inline T __ldg(const T *address) { return *address; }

// A clock of 1 GHz.
inline long long clock64() { return (long long)cupr_sim_module.services->nanoseconds(); }
inline long clock() { return long(clock64()); }

typedef unsigned long long cudaGraphConditionalHandle;
extern "C" inline void cudaGraphSetConditional(cudaGraphConditionalHandle handle, unsigned value) {
  *(unsigned *)handle = value;
}

inline void __trap() { cupr_sim::turn()->trap(0); }

#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition)                                                                                              \
  ((condition)                                                                                                         \
       ? (void)0                                                                                                       \
       : (printf("%s:%d: assertion `%s` failed\n", __FILE__, __LINE__, #condition), cupr_sim::turn()->trap(1)))
#endif
