// CUDA's keywords and built-in functions, for a host compiler. Included ahead of every emulated source file.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <math.h>

#include <climits>
#include <type_traits>

#include "emulator.h"

#undef __shared__
#undef __launch_bounds__
#undef __grid_constant__
#undef __forceinline__
#define __shared__ static
#define __launch_bounds__(...)
#define __grid_constant__
#define __forceinline__ inline
#define TW_UNCHECKED __attribute__((no_sanitize("thread", "undefined"), noinline))

#define threadIdx (::tw::emulator::thread_index())
#define blockIdx (::tw::emulator::block_index())
#define blockDim (::tw::emulator::block_size())
#define gridDim (::tw::emulator::grid_size())

// Barriers and warp collectives.

inline void __syncthreads() { tw::emulator::sync_block(false); }
inline int __syncthreads_count(int predicate) { return tw::emulator::sync_block(predicate); }
inline int __syncthreads_or(int predicate) { return tw::emulator::sync_block(predicate) > 0; }
inline int __syncthreads_and(int predicate) { return tw::emulator::sync_block(!predicate) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { tw::emulator::sync_warp(mask); }

template <typename T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  tw::emulator::offer(mask, &value, sizeof value);
  tw::emulator::take((tw::emulator::lane() & -width) | (source & (width - 1)), &value, sizeof value);
  return value;
}
template <typename T>
T __shfl_up_sync(unsigned mask, T value, int delta, int width = 32) {
  const int self = tw::emulator::lane() % width;
  return __shfl_sync(mask, value, self >= delta ? self - delta : self, width);
}
template <typename T>
T __shfl_down_sync(unsigned mask, T value, int delta, int width = 32) {
  const int self = tw::emulator::lane() % width;
  return __shfl_sync(mask, value, self + delta < width ? self + delta : self, width);
}
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int flip) {
  return __shfl_sync(mask, value, tw::emulator::lane() ^ flip);
}

namespace tw::emulator {

// Folds `combine(result, lane, value)` over the lanes in `mask`.
template <typename Result, typename T, typename Combine>
Result fold_warp(unsigned mask, T value, Result result, Combine combine) {
  offer(mask, &value, sizeof value);
  for (int source = 0; source < kWarpSize; ++source) {
    if (!took_part(source)) continue;
    take(source, &value, sizeof value);
    result = combine(result, source, value);
  }
  return result;
}

template <typename T, typename Combine>
TW_UNCHECKED T update_atomically(T* target, Combine combine) {
  check_access(target, sizeof(T), Access::kAtomic, __builtin_return_address(0));
  const T old = *target;
  *target = combine(old);
  return old;
}

}  // namespace tw::emulator

template <typename T, typename U, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
std::common_type_t<T, U> min(T a, U b) {
  return b < a || a != a ? b : a;
}
template <typename T, typename U, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
std::common_type_t<T, U> max(T a, U b) {
  return b > a || a != a ? b : a;
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return tw::emulator::fold_warp(mask, predicate, 0u,
                                 [](unsigned r, int i, int v) { return r | unsigned{v != 0} << i; });
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
template <typename T>
unsigned __match_any_sync(unsigned mask, T value) {
  return tw::emulator::fold_warp(mask, value, 0u,
                                 [=](unsigned r, int i, T v) { return r | unsigned{v == value} << i; });
}
template <typename T>
T __reduce_add_sync(unsigned mask, T value) {
  return tw::emulator::fold_warp(mask, value, T{}, [](T r, int, T v) { return r + v; });
}
template <typename T>
T __reduce_max_sync(unsigned mask, T value) {
  return tw::emulator::fold_warp(mask, value, value, [](T r, int, T v) { return max(r, v); });
}
template <typename T>
T __reduce_min_sync(unsigned mask, T value) {
  return tw::emulator::fold_warp(mask, value, value, [](T r, int, T v) { return min(r, v); });
}

// Atomics on integers only: the order of floating-point ones would change the result from run to run.

#define TW_ATOMIC(name, expression)                                                    \
  template <typename T>                                                                \
  T name(T* target, std::enable_if_t<std::is_integral_v<T>, T> value) {                \
    return tw::emulator::update_atomically(target, [=](T old) { return expression; }); \
  }
TW_ATOMIC(atomicAdd, old + value)
TW_ATOMIC(atomicMax, max(old, value))
TW_ATOMIC(atomicMin, min(old, value))
TW_ATOMIC(atomicOr, old | value)
TW_ATOMIC(atomicExch, value)
#undef TW_ATOMIC

// Blocks run one after another, so there is nothing to wait for. The race check does not count it as an ordering.
inline void __threadfence() {}

// Loads and stores with cache hints.

template <typename T>
T __ldg(const T* source) {
  return *source;
}
template <typename T>
T __ldcs(const T* source) {
  return *source;
}
template <typename T>
void __stcs(T* target, T value) {
  *target = value;
}

// Bits and arithmetic.

inline float __uint_as_float(unsigned value) { return __builtin_bit_cast(float, value); }
inline float __int_as_float(int value) { return __builtin_bit_cast(float, value); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline double __longlong_as_double(long long value) { return __builtin_bit_cast(double, value); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline int __popc(unsigned value) { return __builtin_popcount(value); }
inline int __clz(unsigned value) { return value ? __builtin_clz(value) : 32; }
inline int __ffs(int value) { return __builtin_ffs(value); }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t{high} << 32 | low) >> (shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= ((uint64_t{high} << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdividef(float a, float b) { return a / b; }
#define __expf expf
#define __logf logf
#define __log2f log2f
