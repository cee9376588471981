// The tensor-core kernel. A block's four warps each take a strip of the tile (band.cuh).
#include "cuda/pipeline.cuh"
#include "cuda/results.cuh"

namespace tw::cuda::toeplitz {
namespace {

constexpr int kWarps = 4, kThreads = 32 * kWarps, kLanes = 8;
constexpr int kLong = 8, kMiddle = 4, kShort = 2;  // A warp's squares of 16 frames.

struct Shape {
  Tiling tiling;
  int blocks;
  int frame_warps;  // 1, 2 or 4 warps lie along the frames, and the rest along the channels.
  int steps;

  Shape(const Problem& p, int blocks, int stages) : blocks(blocks) {
    // Tiles are long on the contiguous axis, unless that leaves over a quarter more warps idle.
    const int64_t strips = ceil_div<int64_t>(p.frames, 16 * blocks);
    frame_warps = p.frames_inner ? kWarps : 1;
    while (4 * round_up<int64_t>(strips, frame_warps) > 5 * strips) frame_warps /= 2;
    steps = ceil_div(static_cast<int>(p.taps) + Tiling::lead_of(p) + 15, 16);
    tiling = Tiling(p, 16 * kWarps / frame_warps, 16 * blocks * frame_warps, 16 * (steps - 1), stages);
  }

  size_t shared_bytes(const Problem& p, bool gradient, int bands) const {
    return tiling.shared_bytes(gradient || p.second_input.data) +
           size_t{kWarps} * ((gradient ? steps * 32 * sizeof(float4) : 0) + bands * band_words(steps) * 4);
  }
};

// The first shape of which a multiprocessor holds three blocks, or else two, or one.
std::optional<Shape> choose(const Problem& p, bool gradient, const DeviceInfo& device) {
  for (int wanted = 3; wanted > 0; --wanted) {
    for (const auto& [blocks, stages] : {std::pair{kLong, 2}, {kLong, 1}, {kMiddle, 1}, {kShort, 1}}) {
      if (blocks > kShort && p.frames <= 32 * kShort) continue;
      const Shape shape(p, blocks, stages);
      const bool mostly_halo = shape.tiling.halo > shape.tiling.span && p.frames > shape.tiling.span;
      if (mostly_halo && wanted > 1) continue;
      if (blocks_that_fit(shape.shared_bytes(p, gradient, 2), device) >= wanted) return shape;
    }
  }
  return {};
}

// Zeroes a strip's frames in [live, frames), and recomputes its NaNs if it is `spoilt`.
template <typename T, bool FramesInner>
__device__ __forceinline__ void mend(const Problem& p, const Strip<T, FramesInner>& results,
                                     const Strip<T, FramesInner>& window, int shift, int row, int channel, int head,
                                     int first_frame, int live, int frames, bool spoilt) {
  const int c = threadIdx.x % 16;
#pragma unroll 1
  for (int t = (spoilt ? 0 : live) + threadIdx.x % 32 / 16; t < frames; t += 2) {
    if (t >= live) {
      *results.at(c, t) = T{};
    } else {
      recompute_nan(p, results.at(c, t), window.at(c, t + shift), FramesInner ? 1 : window.pitch, row, channel + c,
                    head, first_frame + t);
    }
  }
}

template <typename T, bool FramesInner, int Blocks>
__global__ void __launch_bounds__(kThreads, Blocks == kLong ? 3 : 4)
    kernel(const Problem p, const Schedule schedule, const Shape shape) {
  using Strip = Strip<T, FramesInner>;
  constexpr int kFrames = 16 * Blocks;
  const Tiling& tiling = shape.tiling;
  const bool gradient = p.gradient.data;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, steps = shape.steps, bands = p.weight.wide ? 2 : 1;
  float4* const totals = reinterpret_cast<float4*>(dynamic_shared<char>() + tiling.shared_bytes(p.second_input.data));
  uint32_t* const band =
      reinterpret_cast<uint32_t*>(totals + (gradient ? kWarps * steps * 32 : 0)) + warp * bands * band_words(steps);

  const int warp_channel = warp / shape.frame_warps * 16, warp_frame = warp % shape.frame_warps * kFrames;
  const int channel = schedule.channel() + warp_channel, head = channel / schedule.head_channels;
  const bool busy = channel < p.channels;
  float scale = 1, bias[4] = {};

  const auto set_up = [&] {
    for (int j = 0; gradient && j < steps; ++j) totals[(warp * steps + j) * 32 + lane] = {0, 0, 0, 0};
    if (!busy || !p.target.data) return;
    scale = build_band<T>(p, head, tiling.lead, steps, band);
#pragma unroll
    for (int i = 0; i < (FramesInner ? 2 : 4); ++i) {
      const int c = FramesInner ? lane / 4 + 8 * i : i / 2 * 8 + lane % 4 * 2 + i % 2;
      if (p.bias.data) bias[i] = read<T>(p.bias, channel + c);
    }
  };
  const auto work = [&](const Segment& s, T* tile_window, T* results) {
    if (!busy) return;
    const auto own = [&](T* data, int line_pitch) {
      const int pitch = FramesInner ? line_pitch : kRowPitch<T, kLanes>;
      return Strip{Strip{data, pitch}.at(warp_channel, warp_frame), pitch};
    };
    const Strip window = own(tile_window, tiling.window_pitch), strip = own(results, tiling.second_input_pitch);
    const int live = max(0, min(s.live - warp_frame, kFrames)), frames = min(s.frames - warp_frame, kFrames);
    if (gradient && live > 0) {
      add_gradient<Blocks>(totals + warp * steps * 32, window, strip, steps);
      __syncwarp();
    }
    if (!p.target.data) return;
    bool spoilt = false;
    if (live > 0) {
      float sums[Blocks][2][4] = {};
#pragma unroll 1
      for (int part = bands - 1; part >= 0; --part) filter(sums, window, band + part * band_words(steps), steps);
      spoilt = __any_sync(~0u, write_results(p, strip, sums, scale, bias));
    }
    if (spoilt || live < frames) {
      __syncwarp();
      mend(p, strip, window, tiling.lead, s.row, channel, head, s.start + warp_frame, live, frames, spoilt);
    }
  };
  for_each_tile<T, kThreads, kLanes, FramesInner, kFrames>(p, schedule, tiling, set_up, work);

  if (!gradient || !busy) return;
  // The warps that share 16 channels also share their taps out.
  float* const partials = static_cast<float*>(p.workspace) + (schedule.group() * p.channels + channel) / 16 * p.taps;
  const int leader = warp - warp % shape.frame_warps;
  for (int k = threadIdx.x - 32 * leader; k < p.taps; k += 32 * shape.frame_warps) {
    float total = 0;
    for (int i = 0; i < shape.frame_warps; ++i) total += diagonal(totals + (leader + i) * steps * 32, k + tiling.lead);
    partials[k] = total;
  }
}

template <typename T, bool FramesInner>
auto pick(int blocks) {
  return blocks == kLong     ? kernel<T, FramesInner, kLong>
         : blocks == kMiddle ? kernel<T, FramesInner, kMiddle>
                             : kernel<T, FramesInner, kShort>;
}

}  // namespace

std::optional<Partials> plan(const Problem& p, bool gradient, const DeviceInfo& device) {
  if (device.architecture < 80 || bytes_of(p.dtype) != 2 || p.head_channels() % 16) return {};
  const auto shape = choose(p, gradient, device);
  if (!shape) return {};
  return Partials{Schedule(p, shape->tiling.width, shape->tiling.span, gradient, device).groups(), 16};
}

void run(const Problem& p, const Context& context) {
  const DeviceInfo device = device_info(context.device);
  const Shape shape = *choose(p, p.gradient.data, device);
  const Schedule schedule(p, shape.tiling.width, shape.tiling.span, p.gradient.data, device);
  const auto pick_for = p.dtype == DType::kFloat16 ? (p.frames_inner ? pick<Half, true> : pick<Half, false>)
                                                   : (p.frames_inner ? pick<BFloat16, true> : pick<BFloat16, false>);
  launch(pick_for(shape.blocks), schedule.blocks(), kThreads,
         shape.shared_bytes(p, p.gradient.data, p.weight.wide ? 2 : 1), context, p, schedule, shape);
}

}  // namespace tw::cuda::toeplitz
