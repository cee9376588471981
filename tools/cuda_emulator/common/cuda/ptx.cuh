// Stand-in for the real common/cuda/ptx.cuh, which states what each instruction does.
#pragma once

#include "common/cuda/convert.cuh"
#include "intrinsics.h"

namespace tw::cuda {

template <int Bytes>
void copy_async(void* shared, const void* global, int source_bytes = Bytes) {
  emulator::start_copy(shared, global, Bytes, source_bytes);
}

inline void commit_copies() { emulator::commit_copies(); }

template <int Pending>
void wait_for_copies() {
  emulator::wait_for_copies(Pending);
}

template <bool Transposed>
TW_UNCHECKED void load_matrices(uint32_t (&out)[4], const void* row) {
  if (reinterpret_cast<uintptr_t>(row) % 16) emulator::fault("misaligned matrix row", __builtin_return_address(0));
  emulator::check_access(row, 16, emulator::Access::kRead, __builtin_return_address(0));
  emulator::offer(~0u, row, 16);
  const int g = emulator::lane() / 4, t = emulator::lane() % 4;
  for (int i = 0; i < 4; ++i) {
    uint16_t low[8], high[8];
    emulator::take(8 * i + (Transposed ? 2 * t : g), low, 16);
    emulator::take(8 * i + (Transposed ? 2 * t + 1 : g), high, 16);
    out[i] = low[Transposed ? g : 2 * t] | uint32_t{high[Transposed ? g : 2 * t + 1]} << 16;
  }
}

template <typename T>
TW_UNCHECKED void multiply_add(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  const uint32_t mine[6] = {a[0], a[1], a[2], a[3], b0, b1};
  emulator::offer(~0u, mine, sizeof mine);
  const auto value = [](uint16_t bits) TW_UNCHECKED -> float {
    if constexpr (std::is_same_v<T, Half>) return __builtin_bit_cast(_Float16, bits);
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
  };
  const int g = emulator::lane() / 4, t = emulator::lane() % 4;
  for (int column = 0; column < 2; ++column) {
    for (int part = 0; part < 4; ++part) {
      uint16_t left[6][2], right[6][2];
      emulator::take(4 * g + part, left, sizeof left);
      emulator::take(4 * (2 * t + column) + part, right, sizeof right);
      for (int word = 0; word < 4; ++word) {
        for (int i = 0; i < 2; ++i) c[word % 2 * 2 + column] += value(left[word][i]) * value(right[4 + word / 2][i]);
      }
    }
  }
}

}  // namespace tw::cuda
