// Single PTX instructions. tools/cuda_emulator has a stand-in for each.
//
// sm_75 has no asynchronous copies, so there they are plain ones. It must not be given `multiply_add`.
#pragma once

#include <cuda_runtime.h>

#include "common/dtype.h"

namespace tw::cuda {

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts copying `Bytes` (4, 8 or 16) from global to shared memory, both aligned to that size.
// Only the first `source_bytes` are read; the rest become zero. A copy of 16 bytes also asks the L2 cache for the
// 256 around it, so that DRAM sees long reads even where neighbouring blocks share them.
template <int Bytes>
__device__ __forceinline__ void copy_async(void* shared, const void* global, int source_bytes = Bytes) {
#if __CUDA_ARCH__ < 800
  using Word = std::conditional_t<Bytes == 16, uint4, std::conditional_t<Bytes == 8, uint2, uint32_t>>;
  *static_cast<Word*>(shared) = source_bytes == Bytes ? *static_cast<const Word*>(global) : Word{};
#pragma unroll 1
  for (int i = 0; i < source_bytes % Bytes; ++i) static_cast<char*>(shared)[i] = static_cast<const char*>(global)[i];
#else
  const size_t source = __cvta_generic_to_global(global);
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(source),
                 "r"(source_bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(shared)), "l"(source), "n"(Bytes),
                 "r"(source_bytes)
                 : "memory");
  }
#endif
}

// Closes the group of copies that this thread has started.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most `Pending` of this thread's groups are unfinished. Other threads also need a barrier.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

// Loads four 8x8 matrices of 16-bit values. Lane 8i + r gives the shared address of row r of matrix i. With
// g = lane / 4 and t = lane % 4, out[i] receives (g, 2t) and (g, 2t + 1), or transposed (2t, g) and (2t + 1, g).
template <bool Transposed>
__device__ __forceinline__ void load_matrices(uint32_t (&out)[4], const void* row) {
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
}

// c (16x8) += a (16x16) * b (16x8), across the warp, for Half or BFloat16. With g = lane / 4 and t = lane % 4, each
// word holds two values that are neighbours along the summed axis:
//   a[0..3]: rows g, g + 8, g, g + 8 at columns 2t, 2t, 2t + 8, 2t + 8
//   b0, b1:  column g at rows 2t, 2t + 8
//   c[0..3]: (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
template <typename T>
__device__ __forceinline__ void multiply_add(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ < 800
  __trap();
#else
#define TW_MMA(type)                                                                  \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, Half>) {
    TW_MMA("f16");
  } else {
    TW_MMA("bf16");
  }
#undef TW_MMA
#endif
}

}  // namespace tw::cuda
