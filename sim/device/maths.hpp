// CUDA's maths and bit functions, on the C library's. Results can differ from a GPU's in the last places.
#pragma once

// C's pair of functions, and C++'s overloads for float and for the integers.
#define SIM_UNARY(name)                                                                                                \
  extern "C" double name(double) noexcept;                                                                             \
  extern "C" float name##f(float) noexcept;                                                                            \
  inline float name(float x) { return name##f(x); }                                                                    \
  template <class T> inline double name(T x) { return name(double(x)); }
#define SIM_BINARY(name)                                                                                               \
  extern "C" double name(double, double) noexcept;                                                                     \
  extern "C" float name##f(float, float) noexcept;                                                                     \
  inline float name(float x, float y) { return name##f(x, y); }                                                        \
  template <class T, class U> inline double name(T x, U y) { return name(double(x), double(y)); }
// clang-format off
SIM_UNARY(acos) SIM_UNARY(acosh) SIM_UNARY(asin) SIM_UNARY(asinh) SIM_UNARY(atan) SIM_UNARY(atanh) SIM_UNARY(cbrt)
SIM_UNARY(ceil) SIM_UNARY(cos) SIM_UNARY(cosh) SIM_UNARY(erf) SIM_UNARY(erfc) SIM_UNARY(exp) SIM_UNARY(exp10)
SIM_UNARY(exp2) SIM_UNARY(expm1) SIM_UNARY(fabs) SIM_UNARY(floor) SIM_UNARY(lgamma) SIM_UNARY(log) SIM_UNARY(log10)
SIM_UNARY(log1p) SIM_UNARY(log2) SIM_UNARY(logb) SIM_UNARY(nearbyint) SIM_UNARY(rint) SIM_UNARY(round) SIM_UNARY(sin)
SIM_UNARY(sinh) SIM_UNARY(sqrt) SIM_UNARY(tan) SIM_UNARY(tanh) SIM_UNARY(tgamma) SIM_UNARY(trunc)
SIM_BINARY(atan2) SIM_BINARY(copysign) SIM_BINARY(fdim) SIM_BINARY(fmax) SIM_BINARY(fmin) SIM_BINARY(fmod)
SIM_BINARY(hypot) SIM_BINARY(nextafter) SIM_BINARY(pow) SIM_BINARY(remainder)
// clang-format on
#undef SIM_UNARY
#undef SIM_BINARY

                            extern "C" {
  double fma(double, double, double) noexcept;
  float fmaf(float, float, float) noexcept;
  double ldexp(double, int) noexcept;
  float ldexpf(float, int) noexcept;
  double frexp(double, int *) noexcept;
  float frexpf(float, int *) noexcept;
  double modf(double, double *) noexcept;
  float modff(float, float *) noexcept;
  void sincos(double, double *, double *) noexcept;
  void sincosf(float, float *, float *) noexcept;
  long lrint(double) noexcept;
  long lrintf(float) noexcept;
  long lround(double) noexcept;
  long lroundf(float) noexcept;
}

inline float fma(float x, float y, float z) { return fmaf(x, y, z); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double normcdf(double x) { return erfc(-x / sqrt(2.0)) / 2; }
inline float normcdff(float x) { return float(normcdf(x)); }
inline double sinpi(double x) { return sin(3.14159265358979323846 * x); }
inline double cospi(double x) { return cos(3.14159265358979323846 * x); }
inline float sinpif(float x) { return float(sinpi(x)); }
inline float cospif(float x) { return float(cospi(x)); }
template <class T> inline bool isnan(T x) { return __builtin_isnan(x); }
template <class T> inline bool isinf(T x) { return __builtin_isinf(x); }
template <class T> inline bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> inline bool signbit(T x) { return __builtin_signbit(x); }

#define SIM_ORDERED(T, U, R, least, most)                                                                              \
  inline R min(T a, U b) { return least; }                                                                             \
  inline R max(T a, U b) { return most; }
#define SIM_INTEGERS(T, U, R) SIM_ORDERED(T, U, R, R(b) < R(a) ? b : a, R(b) > R(a) ? b : a)
#define SIM_WIDTH(S, U)                                                                                                \
  SIM_INTEGERS(S, S, S) SIM_INTEGERS(U, U, U) SIM_INTEGERS(S, U, U) SIM_INTEGERS(U, S, U) inline S abs(S x) {          \
    return x < 0 ? -x : x;                                                                                             \
  }
typedef unsigned long cupr_sim_ulong;
typedef long long cupr_sim_llong;
typedef unsigned long long cupr_sim_ullong;
SIM_WIDTH(int, unsigned)
SIM_WIDTH(long, cupr_sim_ulong)
SIM_WIDTH(cupr_sim_llong, cupr_sim_ullong)
SIM_ORDERED(float, float, float, fmin(a, b), fmax(a, b))
SIM_ORDERED(double, double, double, fmin(a, b), fmax(a, b))
SIM_ORDERED(float, double, double, fmin(a, b), fmax(a, b))
SIM_ORDERED(double, float, double, fmin(a, b), fmax(a, b))
#undef SIM_WIDTH
#undef SIM_INTEGERS
#undef SIM_ORDERED
inline float abs(float x) { return fabs(x); }
inline double abs(double x) { return fabs(x); }

inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __dadd_rn(double x, double y) { return x + y; }
inline double __dmul_rn(double x, double y) { return x * y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __tanf(float x) { return tanf(x); }
inline void __sincosf(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
inline float __int2float_rn(int x) { return float(x); }
inline float __uint2float_rn(unsigned x) { return float(x); }

// A GPU's conversions saturate.
inline int __float2int_rz(float x) { return isnan(x) ? 0 : int(fmin(fmax(double(x), -2147483648.0), 2147483647.0)); }
inline int __float2int_rn(float x) { return __float2int_rz(rintf(x)); }
inline int __float2int_rd(float x) { return __float2int_rz(floorf(x)); }
inline int __float2int_ru(float x) { return __float2int_rz(ceilf(x)); }

inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }
inline int __mul24(int x, int y) { return (int(unsigned(x) << 8) >> 8) * (int(unsigned(y) << 8) >> 8); }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline int __mulhi(int x, int y) { return int(cupr_sim_llong(x) * y >> 32); }
inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++)
    result |= unsigned((cupr_sim_ullong(y) << 32 | x) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(unsigned(x)) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(cupr_sim_ullong(x)) : 64; }
inline unsigned __umulhi(unsigned x, unsigned y) { return unsigned(cupr_sim_ullong(x) * y >> 32); }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return cupr_sim_ullong(__uint128_t(x) * y >> 64);
}
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int i = 0; i < 32; i++) reversed |= (x >> i & 1) << (31 - i);
  return reversed;
}

inline unsigned long long __brevll(unsigned long long x) {
  return cupr_sim_ullong(__brev(unsigned(x))) << 32 | __brev(unsigned(x >> 32));
}

#define SIM_REINTERPRET(name, From, To)                                                                                \
  inline To name(From from) {                                                                                          \
    To to;                                                                                                             \
    __builtin_memcpy(&to, &from, sizeof to);                                                                           \
    return to;                                                                                                         \
  }
SIM_REINTERPRET(__float_as_int, float, int)
SIM_REINTERPRET(__float_as_uint, float, unsigned)
SIM_REINTERPRET(__int_as_float, int, float)
SIM_REINTERPRET(__uint_as_float, unsigned, float)
SIM_REINTERPRET(__double_as_longlong, double, long long)
SIM_REINTERPRET(__longlong_as_double, long long, double)
#undef SIM_REINTERPRET
