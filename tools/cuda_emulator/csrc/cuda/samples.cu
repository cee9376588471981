#include "samples.h"

#include <map>

#include "common/cuda/convert.cuh"
#include "common/cuda/launch.cuh"
#include "common/cuda/ptx.cuh"

namespace tw::cuda {
namespace {

__device__ int position() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <bool Barrier>
__global__ void reverse(const float* in, float* out) {
  __shared__ float tile[64];
  tile[threadIdx.x] = in[position()];
  if (Barrier) __syncthreads();
  out[position()] = tile[63 - threadIdx.x];
}

template <bool Wait>
__global__ void staged_copy(const float* in, float* out) {
  float* tile = dynamic_shared<float>();
  copy_async<4>(tile + threadIdx.x, in + position());
  commit_copies();
  if (Wait) wait_for_copies<0>();
  out[position()] = tile[threadIdx.x];
}

__global__ void warp_sum(const float* in, float* out) {
  float sum = in[position()];
  for (int flip = 16; flip > 0; flip /= 2) sum += __shfl_xor_sync(~0u, sum, flip);
  out[position()] = sum;
}

__global__ void past_the_end(const float* in, float* out) { out[position()] = in[position() + 1]; }
__global__ void past_shared(const float* in, float*) { dynamic_shared<float>()[threadIdx.x + 1] = in[0]; }
__global__ void blocks_collide(const float* in, float* out) { out[threadIdx.x] = in[position()]; }
__global__ void overflow(const float* in, float* out) {
  out[position()] = (position() + 2) * static_cast<int>(in[1] * 2e9f);
}

__global__ void misaligned(const float* in, float* out) {
  if (position() == 0) *reinterpret_cast<float4*>(out) = *reinterpret_cast<const float4*>(in + 1);
}

__global__ void diverged(const float*, float*) {
  if (threadIdx.x % 2) {
    __syncthreads();
  } else {
    __syncwarp();
  }
}

__global__ void product(const Half* a, const Half* b, float* c) {
  Half* tile = dynamic_shared<Half>();
  const int lane = threadIdx.x;
  copy_async<16>(tile + 8 * lane, a + 8 * lane);
  copy_async<16>(tile + 256 + 8 * lane, b + 8 * (lane % 16), lane < 16 ? 16 : 0);
  commit_copies();
  wait_for_copies<0>();
  __syncwarp();
  uint32_t left[4], right[4];
  load_matrices<false>(left, tile + lane % 16 * 16 + lane / 16 * 8);
  load_matrices<true>(right, tile + 256 + 8 * lane);
  float sums[4] = {};
  multiply_add<Half>(sums, left, right[0], right[1]);
  for (int i = 0; i < 4; ++i) c[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = sums[i];
}

}  // namespace

void run_sample(const std::string& name, const float* in, float* out, const Context& context) {
  const std::map<std::string, void (*)(const float*, float*)> kernels = {
      {"reverse", reverse<true>},         {"no_barrier", reverse<false>}, {"staged_copy", staged_copy<true>},
      {"no_wait", staged_copy<false>},    {"warp_sum", warp_sum},         {"past_the_end", past_the_end},
      {"past_shared", past_shared},       {"misaligned", misaligned},     {"diverged", diverged},
      {"blocks_collide", blocks_collide}, {"overflow", overflow}};
  launch(kernels.at(name), 2, 64, 64 * sizeof(float), context, in, out);
}

void matrix_product(const Half* a, const Half* b, float* c, const Context& context) {
  launch(product, 1, 32, 512 * sizeof(Half), context, a, b, c);
}

}  // namespace tw::cuda
