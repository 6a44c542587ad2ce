// Reading textures, and reading and writing surfaces.
#pragma once

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };

namespace cupr_sim {
enum { WRAP, CLAMP, MIRROR, BORDER, AS_INTEGER = 1, NORMALIZED = 2, SIGNED = 8, HALF = 16, FLOAT = 32 };

inline const sim_texture &texture_of(unsigned long long handle) {
  if (!((const sim_texture *)handle)->data) __trap();
  return *(const sim_texture *)handle;
}

// Brings an index inside the axis. False if it is on the border.
inline bool fold(long &at, long size, int mode) {
  if (mode == BORDER) return at >= 0 && at < size;
  const long period = mode == MIRROR ? 2 * size : size;
  at = mode == CLAMP ? (at < 0 ? 0 : at < size ? at : size - 1) : (at % period + period) % period;
  if (at >= size) at = period - 1 - at;
  return true;
}

inline double half_value(unsigned long bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = exponent == 31 ? (fraction ? __builtin_nan("") : __builtin_inf())
                                     : __builtin_ldexp(exponent ? fraction + 1024 : 2 * fraction, exponent - 25);
  return bits >> 15 ? -size : size;
}

inline double texel(const sim_texture &from, const long (&at)[3], unsigned channel) {
  unsigned long bits = 0;
  __builtin_memcpy(&bits,
                   from.data + at[2] * from.slice_pitch + at[1] * from.row_pitch +
                       (at[0] * from.channels + channel) * from.channel_bytes,
                   from.channel_bytes);
  if (from.format >= HALF) return from.format == HALF ? half_value(bits) : bits_as<float>(unsigned(bits));
  const double range = double(1UL << 8 * from.channel_bytes), most = (from.format & SIGNED ? range / 2 : range) - 1;
  const double value = bits > most ? bits - range : bits;
  return from.flags & AS_INTEGER ? value : value < -most ? -1 : value / most;
}

// The first `axes` coordinates are sampled, and the layer is the last index. As on a GPU, weights have 8 bits.
inline double sample(const sim_texture &from, const float (&where)[3], int axes, long layer, unsigned channel) {
  double sum = 0;
  for (int corner = 0; corner < (from.interpolate ? 1 << axes : 1); corner++) {
    long at[3] = {0, 0, layer};
    double weight = 1;
    bool inside = fold(at[2], from.size[2], CLAMP);
    for (int axis = 0; axis < axes; axis++) {
      const double x = where[axis] * (from.flags & NORMALIZED ? from.size[axis] : 1) - (from.interpolate ? 0.5 : 0);
      const double upper = __builtin_round((x - __builtin_floor(x)) * 256) / 256;
      if (from.interpolate) weight *= corner >> axis & 1 ? upper : 1 - upper;
      at[axis] = long(__builtin_floor(x)) + (corner >> axis & 1);
      inside &= fold(at[axis], from.size[axis], from.edges[axis]);
    }
    if (weight != 0) sum += weight * (inside ? texel(from, at, channel) : from.border[channel]);
  }
  return sum;
}

template <class T> auto channel_type(T *value) -> decltype(value->x);
template <class T> T channel_type(const T *);

template <class T, class Read> inline T each_channel(const sim_texture &from, Read read) {
  typedef decltype(channel_type(static_cast<T *>(nullptr))) Channel;
  Channel values[sizeof(T) / sizeof(Channel)] = {};
  for (unsigned i = 0; i < sizeof(T) / sizeof(Channel) && i < from.channels; i++) values[i] = Channel(read(i));
  T all;
  __builtin_memcpy(&all, values, sizeof all);
  return all;
}

template <class T> inline T read_texture(cudaTextureObject_t handle, const float (&where)[3], int axes, int layer) {
  const sim_texture &from = texture_of(handle);
  return each_channel<T>(from, [&](unsigned channel) { return sample(from, where, axes, layer, channel); });
}

// x counts bytes. NULL if the access is dropped.
template <class T>
inline T *surface_at(cudaSurfaceObject_t handle, long x, long y, long z, cudaSurfaceBoundaryMode mode) {
  const sim_texture &in = texture_of(handle);
  const int edge = mode == cudaBoundaryModeClamp ? CLAMP : BORDER;
  if (x % long(sizeof(T))) __trap();
  x /= long(sizeof(T));
  if (fold(x, in.row_pitch / sizeof(T), edge) && fold(y, in.size[1], edge) && fold(z, in.size[2], edge))
    return (T *)(in.data + z * in.slice_pitch + y * in.row_pitch) + x;
  if (mode == cudaBoundaryModeTrap) __trap();
  return nullptr;
}
} // namespace cupr_sim

template <class T> inline T tex1Dfetch(cudaTextureObject_t handle, int x) {
  const sim_texture &from = cupr_sim::texture_of(handle);
  return cupr_sim::each_channel<T>(from, [&](unsigned channel) {
    return x >= 0 && (unsigned long)x < from.size[0] ? cupr_sim::texel(from, {x, 0, 0}, channel) : 0;
  });
}

#define SIM_LIST(...) __VA_ARGS__
#define SIM_TEXTURE(name, parameters, where, axes, layer)                                                              \
  template <class T> inline T name(cudaTextureObject_t handle, SIM_LIST parameters) {                                  \
    return cupr_sim::read_texture<T>(handle, {SIM_LIST where}, axes, layer);                                           \
  }
SIM_TEXTURE(tex1D, (float x), (x), 1, 0)
SIM_TEXTURE(tex2D, (float x, float y), (x, y), 2, 0)
SIM_TEXTURE(tex3D, (float x, float y, float z), (x, y, z), 3, 0)
SIM_TEXTURE(tex1DLayered, (float x, int layer), (x), 1, layer)
SIM_TEXTURE(tex2DLayered, (float x, float y, int layer), (x, y), 2, layer)

#define SIM_SURFACE(name, parameters, where)                                                                           \
  template <class T>                                                                                                   \
  inline T name##read(cudaSurfaceObject_t handle, SIM_LIST parameters,                                                 \
                      cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                                           \
    const T *const at = cupr_sim::surface_at<T>(handle, SIM_LIST where, mode);                                         \
    return at ? *at : T();                                                                                             \
  }                                                                                                                    \
  template <class T>                                                                                                   \
  inline void name##read(T *value, cudaSurfaceObject_t handle, SIM_LIST parameters,                                    \
                         cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                                        \
    const T *const at = cupr_sim::surface_at<T>(handle, SIM_LIST where, mode);                                         \
    *value = at ? *at : T();                                                                                           \
  }                                                                                                                    \
  template <class T>                                                                                                   \
  inline void name##write(T value, cudaSurfaceObject_t handle, SIM_LIST parameters,                                    \
                          cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                                       \
    if (T *const at = cupr_sim::surface_at<T>(handle, SIM_LIST where, mode)) *at = value;                              \
  }
SIM_SURFACE(surf1D, (int x), (x, 0, 0))
SIM_SURFACE(surf2D, (int x, int y), (x, y, 0))
SIM_SURFACE(surf3D, (int x, int y, int z), (x, y, z))
SIM_SURFACE(surf1DLayered, (int x, int layer), (x, 0, layer))
SIM_SURFACE(surf2DLayered, (int x, int y, int layer), (x, y, layer))
#undef SIM_LIST
#undef SIM_TEXTURE
#undef SIM_SURFACE
