// Tensor cores for channels that share no taps. A warp takes one channel at a time, and folds each 256 of its frames
// into a square whose lines are runs of 16 (band.cuh).
#include "cuda/pipeline.cuh"
#include "cuda/results.cuh"

namespace tw::cuda::depthwise {
namespace {

using namespace toeplitz;

constexpr int kWarps = 4, kThreads = 32 * kWarps;
constexpr int kSquare = 16 * 16, kLongestSpan = 4 * kSquare;
// Below any of these, the sliding kernel takes fewer instructions. The products are those of one channel's row.
constexpr int kFewestTaps = 12, kFewestFrames = 160, kFewestProducts = 6000;

// After the tiles, shared memory holds each channel's totals, then each one's bands, then each one's `Affine`.
struct Affine {
  float scale, bias;
};

struct Shape {
  Tiling tiling;
  int steps;

  Shape(const Problem& p, int width, int span) {
    steps = ceil_div(static_cast<int>(p.taps) + Tiling::lead_of(p) + 15, 16);
    tiling = Tiling(p, width, span, 16 * (steps - 1), 1);
  }

  size_t shared_bytes(const Problem& p, bool gradient, int bands) const {
    const size_t totals = gradient ? steps * 32 * sizeof(float4) : 0;
    return tiling.shared_bytes(gradient || p.second_input.data) +
           tiling.width * (totals + bands * band_words(steps) * 4 + sizeof(Affine));
  }
};

// The widest tile of which a multiprocessor holds three, or else two, or one.
std::optional<Shape> choose(const Problem& p, bool gradient, const DeviceInfo& device) {
  const int frames = static_cast<int>(p.frames);
  const int span = round_up(ceil_div(frames, ceil_div(frames, kLongestSpan)), kSquare);
  for (int wanted = 3; wanted > 0; --wanted) {
    for (int width = 2 * span > kLongestSpan ? 8 : 16; width >= kWarps; width /= 2) {
      const Shape shape(p, width, span);
      if (blocks_that_fit(shape.shared_bytes(p, gradient, 2), device) >= wanted) return shape;
    }
  }
  return {};
}

template <typename T>
__global__ void __launch_bounds__(kThreads, 4) kernel(const Problem p, const Schedule schedule, const Shape shape) {
  using Square = Strip<T, true, true>;
  const Tiling& tiling = shape.tiling;
  const bool gradient = p.gradient.data;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, steps = shape.steps, bands = p.weight.wide ? 2 : 1;
  const int totals_size = gradient ? steps * 32 : 0, bands_size = bands * band_words(steps);
  float4* const totals = reinterpret_cast<float4*>(dynamic_shared<char>() + tiling.shared_bytes(p.second_input.data));
  uint32_t* const band = reinterpret_cast<uint32_t*>(totals + tiling.width * totals_size);
  Affine* const affines = reinterpret_cast<Affine*>(band + tiling.width * bands_size);
  const int first_channel = schedule.channel();
  const int channels = min(static_cast<int>(p.channels) - first_channel, tiling.width);
  const auto head_of = [&](int c) { return (first_channel + c) / schedule.head_channels; };

  const auto set_up = [&] {
    for (int i = threadIdx.x; i < channels * totals_size; i += kThreads) totals[i] = {0, 0, 0, 0};
    if (!p.target.data) return;
#pragma unroll 1
    for (int c = warp; c < channels; c += kWarps) {
      const float scale = build_band<T>(p, head_of(c), tiling.lead, steps, band + c * bands_size);
      if (lane == 0) affines[c] = {scale, p.bias.data ? read<T>(p.bias, first_channel + c) : 0};
    }
  };
  const auto work = [&](const Segment& s, T* tile_window, T* tile_results) {
#pragma unroll 1
    for (int c = warp; c < channels; c += kWarps) {
      T* const window = tile_window + c * tiling.window_pitch;
      T* const results = tile_results + c * tiling.second_input_pitch;
#pragma unroll 1
      for (int t = 0; gradient && t < s.live; t += kSquare) {
        add_gradient<1>(totals + c * totals_size, Square{window + t, 16}, Square{results + t, 16}, steps);
      }
      if (!p.target.data) continue;
      __syncwarp();
      const Affine affine = affines[c];
      const float bias[4] = {affine.bias, affine.bias};
      bool has_nan = false;
#pragma unroll 1
      for (int t = 0; t < s.live; t += kSquare) {
        float sums[1][2][4] = {};
#pragma unroll 1
        for (int part = bands - 1; part >= 0; --part) {
          filter(sums, Square{window + t, 16}, band + c * bands_size + part * band_words(steps), steps);
        }
        has_nan |= write_results(p, Square{results + t, 16}, sums, affine.scale, bias);
      }
      const bool spoilt = __any_sync(~0u, has_nan);
      __syncwarp();
#pragma unroll 1
      for (int t = (spoilt ? 0 : s.live) + lane; t < s.frames; t += 32) {
        if (t >= s.live) {
          results[t] = T{};
        } else {
          recompute_nan(p, results + t, window + t + tiling.lead, 1, s.row, first_channel + c, head_of(c), s.start + t);
        }
      }
    }
  };
  for_each_tile<T, kThreads, 32, true, kSquare>(p, schedule, tiling, set_up, work);

  if (!gradient) return;
  float* const partials = static_cast<float*>(p.workspace) + (schedule.group() * p.channels + first_channel) * p.taps;
  for (int c = warp; c < channels; c += kWarps) {
    for (int k = lane; k < p.taps; k += 32) {
      partials[c * p.taps + k] = diagonal(totals + c * totals_size, k + tiling.lead);
    }
  }
}

}  // namespace

std::optional<Partials> plan(const Problem& p, bool gradient, const DeviceInfo& device) {
  if (device.architecture < 80 || bytes_of(p.dtype) != 2 || !p.frames_inner) return {};
  if (p.taps < kFewestTaps || p.frames < kFewestFrames || p.taps * p.frames < kFewestProducts) return {};
  const auto shape = choose(p, gradient, device);
  if (!shape) return {};
  return Partials{Schedule(p, shape->tiling.width, shape->tiling.span, gradient, device).groups(), 1};
}

void run(const Problem& p, const Context& context) {
  const DeviceInfo device = device_info(context.device);
  const Shape shape = *choose(p, p.gradient.data, device);
  const Schedule schedule(p, shape.tiling.width, shape.tiling.span, p.gradient.data, device);
  launch(p.dtype == DType::kFloat16 ? kernel<Half> : kernel<BFloat16>, schedule.blocks(), kThreads,
         shape.shared_bytes(p, p.gradient.data, p.weight.wide ? 2 : 1), context, p, schedule, shape);
}

}  // namespace tw::cuda::depthwise
