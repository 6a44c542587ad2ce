// The common part of CUDA's header of this name, for the simulator.
#pragma once

namespace cooperative_groups {
namespace detail {
inline unsigned flat(uint3 at, dim3 size) { return at.x + size.x * (at.y + size.y * at.z); }
inline unsigned volume(dim3 size) { return size.x * size.y * size.z; }
} // namespace detail

struct thread_block {
  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return detail::flat(threadIdx, blockDim); }
  static unsigned num_threads() { return detail::volume(blockDim); }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
};

struct grid_group {
  static void sync() { cupr_sim::turn()->meet(1); }
  static unsigned long long block_rank() { return detail::flat(blockIdx, gridDim); }
  static unsigned long long num_blocks() { return detail::volume(gridDim); }
  static unsigned long long thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
};

struct cluster_group {
  static void sync() { cupr_sim::turn()->meet(0); }
  static dim3 dim_blocks() {
    const sim_dim size = cupr_sim_module.services->cluster_size();
    return {size.x, size.y, size.z};
  }
  static dim3 block_index() {
    return {blockIdx.x % dim_blocks().x, blockIdx.y % dim_blocks().y, blockIdx.z % dim_blocks().z};
  }
  static unsigned block_rank() { return detail::flat(block_index(), dim_blocks()); }
  static unsigned num_blocks() { return detail::volume(dim_blocks()); }
  static unsigned thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static unsigned num_threads() { return num_blocks() * thread_block::size(); }
  template <class T> static T *map_shared_rank(T *address, unsigned rank) {
    return static_cast<T *>(cupr_sim_module.services->shared_of(address, rank));
  }
};

template <unsigned Size> struct thread_block_tile {
  static unsigned thread_rank() { return cupr_sim::lane() % Size; }
  static unsigned size() { return Size; }
  static unsigned num_threads() { return Size; }
  static unsigned meta_group_rank() { return thread_block::thread_rank() / Size; }
  static unsigned mask() { return ~0U >> (SIM_WARP - Size) << (cupr_sim::lane() - thread_rank()); }
  static void sync() { __syncwarp(mask()); }
  static int any(int vote) { return __any_sync(mask(), vote); }
  static int all(int vote) { return __all_sync(mask(), vote); }
  static unsigned ballot(int vote) { return __ballot_sync(mask(), vote) >> (cupr_sim::lane() - thread_rank()); }
  template <class T> static T shfl(T value, int source) { return __shfl_sync(mask(), value, source, Size); }
  template <class T> static T shfl_up(T value, unsigned delta) { return __shfl_up_sync(mask(), value, delta, Size); }
  template <class T> static T shfl_down(T value, unsigned delta) {
    return __shfl_down_sync(mask(), value, delta, Size);
  }
  template <class T> static T shfl_xor(T value, int flip) { return __shfl_xor_sync(mask(), value, flip, Size); }
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline cluster_group this_cluster() { return {}; }
template <unsigned Size, class Parent> inline thread_block_tile<Size> tiled_partition(const Parent &) { return {}; }
template <class Group> inline void sync(const Group &group) { group.sync(); }
} // namespace cooperative_groups
