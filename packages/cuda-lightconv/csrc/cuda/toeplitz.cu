// The tensor-core kernel. While a block's four warps work on one tile (band.cuh), the next is on its way.
#include "cuda/band.cuh"
#include "cuda/packs.cuh"

namespace tw::cuda::toeplitz {
namespace {

constexpr int kWarps = 4, kThreads = 32 * kWarps;
constexpr int kLong = 8, kShort = 2;  // A warp's squares of 16 frames.
constexpr int kPadding = 8;           // Lines an odd multiple of 16 bytes apart meet no bank conflicts.
constexpr int kRowPitch = 16 * kWarps + kPadding;

struct Shape {
  int blocks;
  int frame_warps;  // 1, 2 or 4 warps lie along the frames, and the rest along the channels.
  int width, span;
  int shift;  // The window starts this many frames early, so that it is aligned.
  int steps;
  int window_pitch, companion_pitch, window_size, companion_size;
  Access source, companion, target;

  explicit Shape(const Problem& p) {
    blocks = p.frames > 32 * kShort ? kLong : kShort;
    // Tiles are long on the contiguous axis, unless that leaves over a quarter more warps idle.
    const int64_t strips = ceil_div<int64_t>(p.frames, 16 * blocks);
    frame_warps = p.frames_inner ? kWarps : 1;
    while (4 * round_up<int64_t>(strips, frame_warps) > 5 * strips) frame_warps /= 2;
    width = 16 * kWarps / frame_warps;
    span = 16 * blocks * frame_warps;
    shift = p.frames_inner ? static_cast<int>(-p.padding & 7) : 0;
    steps = ceil_div(static_cast<int>(p.taps) + shift + 15, 16);
    const int frames = span + 16 * (steps - 1);
    window_pitch = p.frames_inner ? frames + kPadding : kRowPitch;
    companion_pitch = p.frames_inner ? span + kPadding : kRowPitch;
    window_size = window_pitch * (p.frames_inner ? width : frames);
    companion_size = companion_pitch * (p.frames_inner ? width : span);
    source = access_of(p.source, p.frames_inner);
    companion = access_of(p.companion, p.frames_inner);
    target = access_of(p.target, p.frames_inner);
  }

  size_t shared_bytes(bool gradient, int bands) const {
    return size_t{2} * (2 * window_size + (gradient ? 2 : 1) * companion_size) +
           size_t{kWarps} * ((gradient ? steps * 32 * sizeof(float4) : 0) + bands * band_words(steps) * 4);
  }
};

// Zeroes a strip's frames in [live, frames). If `spoilt`, also recomputes its NaNs one tap at a time: a zero of the
// band times an infinity or a NaN puts them where the definition has none.
template <typename T, bool FramesInner>
__device__ __forceinline__ void mend(const Problem& p, const Strip<T, FramesInner>& results,
                                     const Strip<T, FramesInner>& window, int shift, int64_t channel, int64_t head,
                                     int live, int frames, bool spoilt) {
  const int c = threadIdx.x % 16;
#pragma unroll 1
  for (int t = (spoilt ? 0 : live) + threadIdx.x % 32 / 16; t < frames; t += 2) {
    T* result = results.at(c, t);
    if (t >= live) {
      *result = T{};
    } else if (const float value = widen(*result); value != value) {
      float sum = p.bias.data ? read<T>(p.bias, channel + c) : 0;
#pragma unroll 1
      for (int k = 0; k < p.taps; ++k) {
        sum = fma(read<T>(p.weight, p.tap_index(head, k)), widen(*window.at(c, t + shift + k)), sum);
      }
      *result = narrow<T>(sum);
    }
  }
}

// Scales and rounds the sums into `results`, and returns whether this lane may hold a NaN.
template <int Blocks, typename T, bool FramesInner>
__device__ __forceinline__ bool write_results(const Strip<T, FramesInner>& results, const float (&sums)[Blocks][2][4],
                                              float scale, const float (&bias)[4]) {
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  float checks[4] = {};
#pragma unroll
  for (int i = 0; i < Blocks; ++i) {
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const int h = quarter / 2, lower = quarter % 2, line = g + 8 * lower, item = 8 * h + 2 * t;
      const float low = sums[i][h][2 * lower], high = sums[i][h][2 * lower + 1];
      checks[quarter] += low + high;
      T* target = FramesInner ? results.at(line, 16 * i + item) : results.at(item, 16 * i + line);
      *reinterpret_cast<uint32_t*>(target) = pack<T>(fma(low, scale, bias[FramesInner ? lower : 2 * h]),
                                                     fma(high, scale, bias[FramesInner ? lower : 2 * h + 1]));
    }
  }
  const float check = (checks[0] + checks[1]) + (checks[2] + checks[3]);
  return check != check;
}

template <typename T, bool FramesInner, int Blocks>
__global__ void __launch_bounds__(kThreads, 3) kernel(const Problem p, const Schedule schedule, const Shape shape) {
  using Strip = Strip<T, FramesInner>;
  constexpr int kFrames = 16 * Blocks;
  const bool gradient = p.gradient.data;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, steps = shape.steps, bands = p.weight.wide ? 2 : 1;
  const int window_pitch = FramesInner ? shape.window_pitch : kRowPitch;
  const int companion_pitch = FramesInner ? shape.companion_pitch : kRowPitch;

  // Two stages of each tile. Results replace the companion, so without one a single stage holds them.
  T* const windows = dynamic_shared<T>();
  T* const companions = windows + 2 * shape.window_size;
  float4* const totals = reinterpret_cast<float4*>(companions + (gradient ? 2 : 1) * shape.companion_size);
  uint32_t* const band =
      reinterpret_cast<uint32_t*>(totals + (gradient ? kWarps * steps * 32 : 0)) + warp * bands * band_words(steps);

  const int64_t group = blockIdx.x / schedule.channel_blocks;
  const int64_t channel = blockIdx.x % schedule.channel_blocks * shape.width;
  const int warp_channel = warp / shape.frame_warps * 16, warp_frame = warp % shape.frame_warps * kFrames;
  const bool busy = channel + warp_channel < p.channels;
  const int64_t head = (channel + warp_channel) / p.head_channels();

  const auto tile = [&](const View& view, int64_t row, int64_t first, int count, int64_t end, T* shared, int pitch) {
    return make_tile(p, view, row, channel, shape.width, first, count, end, shared, FramesInner ? pitch : 1,
                     FramesInner ? 1 : pitch);
  };
  // Calls `body(tile, access)` for the window, and for any companion.
  const auto for_inputs = [&](const Segment& s, int stage, auto body) {
    const int count = round_up(s.live, kFrames);
    if (count == 0) return;
    body(tile(p.source, s.row, s.start - p.padding - shape.shift, count + 16 * (steps - 1), s.end,
              windows + stage * shape.window_size, window_pitch),
         shape.source);
    if (!gradient) return;
    body(tile(p.companion, s.row, s.start, count, s.start + s.live, companions + stage * shape.companion_size,
              companion_pitch),
         shape.companion);
  };

  float scale = 1, bias[4] = {};
  const int64_t first = schedule.first(group);
  const int count = static_cast<int>(schedule.first(group + 1) - first);
  Segment next{};
  // Round i fetches segment i and works on the one before. Round 0 sets up instead, while its loads are in flight.
#pragma unroll 1
  for (int round = 0; round <= count; ++round) {
    const Segment s = next;
    if (round < count) next = locate(p, schedule, first + round);
    wait_for_copies<0>();
    if (FramesInner && (shape.source == Access::kShiftedPacks || shape.companion == Access::kShiftedPacks)) {
      for_inputs(s, 1 - round % 2, [](const Tile<T>& part, Access access) {
        if (access == Access::kShiftedPacks) align_frame_packs<kThreads>(part);
      });
    }
    __syncthreads();
    if (round < count) {
      for_inputs(next, round % 2,
                 [](const Tile<T>& part, Access access) { load<kThreads, FramesInner>(part, access); });
      commit_copies();
    }
    if (round == 0) {
      for (int j = 0; gradient && j < steps; ++j) totals[(warp * steps + j) * 32 + lane] = {0, 0, 0, 0};
      if (!busy || !p.target.data) continue;
      scale = build_band<T>(p, head, shape.shift, steps, band);
#pragma unroll
      for (int i = 0; i < (FramesInner ? 2 : 4); ++i) {
        const int c = FramesInner ? lane / 4 + 8 * i : i / 2 * 8 + lane % 4 * 2 + i % 2;
        if (p.bias.data) bias[i] = read<T>(p.bias, channel + warp_channel + c);
      }
      continue;
    }

    const int stage = (round - 1) % 2;
    T* const results = companions + (gradient ? stage * shape.companion_size : 0);
    const auto own = [&](T* data, int pitch) { return Strip{Strip{data, pitch}.at(warp_channel, warp_frame), pitch}; };
    const Strip window = own(windows + stage * shape.window_size, window_pitch), strip = own(results, companion_pitch);
    const int live = max(0, min(s.live - warp_frame, kFrames)), frames = min(s.frames - warp_frame, kFrames);
    if (busy && gradient && live > 0) {
      add_gradient<Blocks>(totals + warp * steps * 32, window, strip, steps);
      __syncwarp();
    }
    if (busy && p.target.data) {
      bool spoilt = false;
      if (live > 0) {
        float sums[Blocks][2][4] = {};
#pragma unroll 1
        for (int part = bands - 1; part >= 0; --part) filter(sums, window, band + part * band_words(steps), steps);
        spoilt = __any_sync(~0u, write_results(strip, sums, scale, bias));
      }
      if (spoilt || live < frames) {
        __syncwarp();
        mend(p, strip, window, shape.shift, channel + warp_channel, head, live, frames, spoilt);
      }
    }
    __syncthreads();
    if (!p.target.data) continue;
    store<kThreads, FramesInner>(tile(p.target, s.row, s.start, s.frames, s.start + s.frames, results, companion_pitch),
                                 shape.target);
  }

  if (!gradient || !busy) return;
  // The warps that share 16 channels also share their taps out.
  float* const partials =
      static_cast<float*>(p.workspace) + (group * p.channels + channel + warp_channel) / 16 * p.taps;
  const int leader = warp - warp % shape.frame_warps;
  for (int k = threadIdx.x - 32 * leader; k < p.taps; k += 32 * shape.frame_warps) {
    float total = 0;
    for (int i = 0; i < shape.frame_warps; ++i) total += diagonal(totals + (leader + i) * steps * 32, k + shape.shift);
    partials[k] = total;
  }
}

template <typename T>
auto pick(bool frames_inner, int blocks) {
  if (frames_inner) return blocks == kLong ? kernel<T, true, kLong> : kernel<T, true, kShort>;
  return blocks == kLong ? kernel<T, false, kLong> : kernel<T, false, kShort>;
}

}  // namespace

std::optional<Partials> plan(const Problem& p, bool gradient, const DeviceInfo& device) {
  if (device.architecture < 80 || (p.dtype != DType::kFloat16 && p.dtype != DType::kBFloat16)) return {};
  if (p.head_channels() % 16 || static_cast<size_t>(p.taps) > device.max_shared_bytes) return {};
  const Shape shape(p);
  if (shape.shared_bytes(gradient, 2) > device.max_shared_bytes) return {};
  return Partials{Schedule(p, shape.width, shape.span, gradient, device).groups(), 16};
}

void run(const Problem& p, const Context& context) {
  const Shape shape(p);
  const Schedule schedule(p, shape.width, shape.span, p.gradient.data, device_info(context.device));
  const auto chosen = p.dtype == DType::kFloat16 ? pick<Half>(p.frames_inner, shape.blocks)
                                                 : pick<BFloat16>(p.frames_inner, shape.blocks);
  launch(chosen, grid_of(schedule.groups() * schedule.channel_blocks), kThreads,
         shape.shared_bytes(p.gradient.data, p.weight.wide ? 2 : 1), context, p, schedule, shape);
}

}  // namespace tw::cuda::toeplitz
