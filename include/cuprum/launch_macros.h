/* How the macros of launch.h work. Nothing here is for direct use. */
#ifndef CUPRUM_LAUNCH_MACROS_H
#define CUPRUM_LAUNCH_MACROS_H

#include "launch.h"

/* CUPR_CONFIG leaves fields out on purpose, which C++ compilers warn of unless the macro is a system header's. */
#if defined(__cplusplus) && defined(__GNUC__) && __INCLUDE_LEVEL__ > 0
#pragma GCC system_header
#endif

static inline cupr_launch_config cupr_config_threads_(size_t threads) {
  const cupr_launch_config config = {threads, 0, {0, 0, 0}, {0, 0, 0}, 0, {0, 0, 0}, 0, false, false, {0}};
  return config;
}

/* Counts saturate, so that one past 32 bits is refused and not cut down to a legal one. */
static inline cupr_launch_config cupr_config_grid_(uint64_t blocks, uint64_t threads) {
  cupr_launch_config config = cupr_config_threads_(0);
  if (threads > 0) config.grid.x = blocks > UINT32_MAX ? UINT32_MAX : (unsigned)blocks;
  config.block.x = threads > UINT32_MAX ? UINT32_MAX : (unsigned)threads;
  return config;
}

#ifdef __cplusplus
extern "C++" {
/* This does without <type_traits>, which would double the time that cuprum.h takes to compile. */
namespace cupr_detail {
template <class T, bool = __is_enum(T)> struct plain {
  typedef T type;
};
template <class T> struct plain<T, true> {
  typedef __underlying_type(T) type;
};

template <class T> constexpr cupr_arg_kind kind_of(const T *) { return CUPR_ARG_STRUCT; }
template <class T> constexpr cupr_arg_kind kind_of(T *const *) { return CUPR_ARG_POINTER; }
constexpr cupr_arg_kind kind_of(const float *) { return CUPR_ARG_FLOAT; }
constexpr cupr_arg_kind kind_of(const double *) { return CUPR_ARG_FLOAT; }
constexpr cupr_arg_kind kind_of(const long double *) { return CUPR_ARG_FLOAT; }
#define CUPR_INTEGER_(T)                                                                                               \
  constexpr cupr_arg_kind kind_of(const T *) {                                                                         \
    return static_cast<T>(-1) < static_cast<T>(1) ? CUPR_ARG_SIGNED : CUPR_ARG_UNSIGNED;                               \
  }
#define CUPR_INTEGERS_(T) CUPR_INTEGER_(signed T) CUPR_INTEGER_(unsigned T)
CUPR_INTEGER_(bool);
CUPR_INTEGER_(char);
CUPR_INTEGER_(wchar_t);
CUPR_INTEGER_(char16_t);
CUPR_INTEGER_(char32_t);
CUPR_INTEGERS_(char);
CUPR_INTEGERS_(short);
CUPR_INTEGERS_(int);
CUPR_INTEGERS_(long);
CUPR_INTEGERS_(long long);
#ifdef __cpp_char8_t
CUPR_INTEGER_(char8_t);
#endif

template <class T> inline cupr_arg describe(const T &value) {
  static_assert(
      __has_trivial_destructor(T),
      "a kernel gets only its argument's bytes, so pass what this owns: for a container, a pointer to device memory");
  return cupr_arg{&value, sizeof value, cupr_detail::kind_of(static_cast<const typename plain<T>::type *>(nullptr))};
}

inline cupr_arg describe(decltype(nullptr)) {
  static const void *const null = nullptr;
  return describe(null);
}

template <class... T> struct values {
  void describe_all(cupr_arg *) const {}
};
template <class T, class... Rest> struct values<T, Rest...> {
  T first;
  values<Rest...> rest;
  void describe_all(cupr_arg *args) const {
    *args = describe(first);
    rest.describe_all(args + 1);
  }
};

inline values<> gather() { return {}; }
template <class T, class... Rest> inline values<T, Rest...> gather(T first, Rest... rest) {
  return {first, gather(rest...)};
}

/* A temporary that holds the config and the values until the end of the user's statement. */
template <class... T> struct bound {
  cupr_launch_config config;
  values<T...> all;
  cupr_arg args[sizeof...(T) + 1];
  template <class Result>
  Result call(Result (*function)(cupr_kernel *, const cupr_launch_config *, const cupr_arg *, size_t),
              cupr_kernel *kernel) {
    all.describe_all(args);
    return function(kernel, &config, args, sizeof...(T));
  }
  __attribute__((warn_unused_result)) cupr_status launch(cupr_stream *stream, cupr_kernel *kernel) {
    all.describe_all(args);
    return cupr_launch(stream, kernel, &config, args, sizeof...(T));
  }
};

template <class... T> inline bound<T...> bind(const cupr_launch_config &config, T... all) {
  return {config, gather(all...), {}};
}
} // namespace cupr_detail
}

#ifdef __clang__
#define CUPR_CONFIG_(...)                                                                                              \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wmissing-field-initializers\"")(               \
      __extension__ cupr_launch_config{__VA_ARGS__}) _Pragma("clang diagnostic pop")
#else
#define CUPR_CONFIG_(...) (__extension__ cupr_launch_config{__VA_ARGS__})
#endif

#else

#define CUPR_CONFIG_(...) ((cupr_launch_config){__VA_ARGS__})

/* The comma makes arrays decay and drops qualifiers. The classes are GCC's, which Clang shares: 1 to 4 are the
 * integers, 5 is a pointer and 8 a real number. They see through bit-fields and enums, which _Generic does not. */
#define CUPR_TYPE_(a) __typeof__(((void)0, (a)))
#define CUPR_CLASS_(a) __builtin_classify_type(((void)0, (a)))
#define CUPR_INTEGER_(a) (CUPR_CLASS_(a) >= 1 && CUPR_CLASS_(a) <= 4)
#if __STDC_VERSION__ >= 202311L
#define CUPR_POINTER_(a) _Generic((a), typeof(nullptr): 1, default: CUPR_CLASS_(a) == 5)
#else
#define CUPR_POINTER_(a) (CUPR_CLASS_(a) == 5)
#endif
#define CUPR_NEGATIVE_(a) ((CUPR_TYPE_(__builtin_choose_expr(CUPR_INTEGER_(a), (a), 0))) - 1 < 1)
#define CUPR_KIND_(a)                                                                                                  \
  (CUPR_POINTER_(a)      ? CUPR_ARG_POINTER                                                                            \
   : CUPR_CLASS_(a) == 8 ? CUPR_ARG_FLOAT                                                                              \
   : !CUPR_INTEGER_(a)   ? CUPR_ARG_STRUCT                                                                             \
   : CUPR_NEGATIVE_(a)   ? CUPR_ARG_SIGNED                                                                             \
                         : CUPR_ARG_UNSIGNED)
#define CUPR_ARG_(a) {(CUPR_TYPE_(a)[1]){(a)}, (uint32_t)sizeof(CUPR_TYPE_(a)), CUPR_KIND_(a)}

/* Each list ends with a spare element, since C has no empty arrays. */
#define CUPR_ARGS_0_(...) {NULL, 0, CUPR_ARG_STRUCT}
#define CUPR_ARGS_1_(a, ...) CUPR_ARG_(a), CUPR_ARGS_0_(__VA_ARGS__)
#define CUPR_ARGS_2_(a, ...) CUPR_ARG_(a), CUPR_ARGS_1_(__VA_ARGS__)
#define CUPR_ARGS_3_(a, ...) CUPR_ARG_(a), CUPR_ARGS_2_(__VA_ARGS__)
#define CUPR_ARGS_4_(a, ...) CUPR_ARG_(a), CUPR_ARGS_3_(__VA_ARGS__)
#define CUPR_ARGS_5_(a, ...) CUPR_ARG_(a), CUPR_ARGS_4_(__VA_ARGS__)
#define CUPR_ARGS_6_(a, ...) CUPR_ARG_(a), CUPR_ARGS_5_(__VA_ARGS__)
#define CUPR_ARGS_7_(a, ...) CUPR_ARG_(a), CUPR_ARGS_6_(__VA_ARGS__)
#define CUPR_ARGS_8_(a, ...) CUPR_ARG_(a), CUPR_ARGS_7_(__VA_ARGS__)
#define CUPR_ARGS_9_(a, ...) CUPR_ARG_(a), CUPR_ARGS_8_(__VA_ARGS__)
#define CUPR_ARGS_10_(a, ...) CUPR_ARG_(a), CUPR_ARGS_9_(__VA_ARGS__)
#define CUPR_ARGS_11_(a, ...) CUPR_ARG_(a), CUPR_ARGS_10_(__VA_ARGS__)
#define CUPR_ARGS_12_(a, ...) CUPR_ARG_(a), CUPR_ARGS_11_(__VA_ARGS__)
#define CUPR_ARGS_13_(a, ...) CUPR_ARG_(a), CUPR_ARGS_12_(__VA_ARGS__)
#define CUPR_ARGS_14_(a, ...) CUPR_ARG_(a), CUPR_ARGS_13_(__VA_ARGS__)
#define CUPR_ARGS_15_(a, ...) CUPR_ARG_(a), CUPR_ARGS_14_(__VA_ARGS__)
#define CUPR_ARGS_16_(a, ...) CUPR_ARG_(a), CUPR_ARGS_15_(__VA_ARGS__)
#define CUPR_ARGS_17_(a, ...) CUPR_ARG_(a), CUPR_ARGS_16_(__VA_ARGS__)
#define CUPR_ARGS_18_(a, ...) CUPR_ARG_(a), CUPR_ARGS_17_(__VA_ARGS__)
#define CUPR_ARGS_19_(a, ...) CUPR_ARG_(a), CUPR_ARGS_18_(__VA_ARGS__)
#define CUPR_ARGS_20_(a, ...) CUPR_ARG_(a), CUPR_ARGS_19_(__VA_ARGS__)
#define CUPR_ARGS_21_(a, ...) CUPR_ARG_(a), CUPR_ARGS_20_(__VA_ARGS__)
#define CUPR_ARGS_22_(a, ...) CUPR_ARG_(a), CUPR_ARGS_21_(__VA_ARGS__)
#define CUPR_ARGS_23_(a, ...) CUPR_ARG_(a), CUPR_ARGS_22_(__VA_ARGS__)
#define CUPR_ARGS_24_(a, ...) CUPR_ARG_(a), CUPR_ARGS_23_(__VA_ARGS__)
#define CUPR_ARGS_25_(a, ...) CUPR_ARG_(a), CUPR_ARGS_24_(__VA_ARGS__)
#define CUPR_ARGS_26_(a, ...) CUPR_ARG_(a), CUPR_ARGS_25_(__VA_ARGS__)
#define CUPR_ARGS_27_(a, ...) CUPR_ARG_(a), CUPR_ARGS_26_(__VA_ARGS__)
#define CUPR_ARGS_28_(a, ...) CUPR_ARG_(a), CUPR_ARGS_27_(__VA_ARGS__)
#define CUPR_ARGS_29_(a, ...) CUPR_ARG_(a), CUPR_ARGS_28_(__VA_ARGS__)
#define CUPR_ARGS_30_(a, ...) CUPR_ARG_(a), CUPR_ARGS_29_(__VA_ARGS__)
#define CUPR_ARGS_31_(a, ...) CUPR_ARG_(a), CUPR_ARGS_30_(__VA_ARGS__)
#define CUPR_ARGS_32_(a, ...) CUPR_ARG_(a), CUPR_ARGS_31_(__VA_ARGS__)

#define CUPR_PICK_(_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, _18, _19, _20, _21, \
                   _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, n, ...)                                      \
  n
#define CUPR_COUNT_(...)                                                                                               \
  CUPR_PICK_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10,  \
             9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define CUPR_LISTS_(n, config, ...)                                                                                    \
  (const cupr_launch_config[1]){config}, (const cupr_arg[]){CUPR_ARGS_##n##_(__VA_ARGS__)}, n
#define CUPR_EXPAND_(n, ...) CUPR_LISTS_(n, __VA_ARGS__)
#define CUPR_CONFIG_AND_ARGS_(...) CUPR_EXPAND_(CUPR_COUNT_(__VA_ARGS__), __VA_ARGS__, ~)

#endif
#endif
