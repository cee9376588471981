// The general tiled kernel. A lane owns a channel, and slides a window of 16 frames through its registers.
#include <numeric>

#include "cuda/tile.cuh"

namespace tw::cuda::sliding {
namespace {

constexpr int kWarps = 8, kThreads = 32 * kWarps;
constexpr int kSums = 16;
constexpr int kWidth = 32, kSpan = kWarps * kSums;

// The gradient is cut into jobs of 16 taps by `job_frames` frames, so that there is one for every warp.
struct Shape {
  int taps, tap_blocks, jobs, job_frames;
  int unit, heads;  // `heads` is the most that a block touches.
  int window_pitch, companion_pitch, tap_pitch;
  size_t shared_bytes;

  Shape(const Problem& p, bool gradient) {
    const int element = switch_dtype(p.dtype, [](auto tag) { return static_cast<int>(sizeof tag); });
    taps = static_cast<int>(p.taps);
    tap_blocks = ceil_div(taps, kSums);
    const int parts = std::max(1, kWarps / tap_blocks);
    jobs = gradient ? tap_blocks * parts : 0;
    job_frames = kSpan / parts;  // `parts` is 1, 2, 4 or 8.
    unit = static_cast<int>(std::gcd<int64_t>(p.head_channels(), kWidth));
    heads = static_cast<int>(ceil_div<int64_t>(kWidth - unit, p.head_channels()) + 1);
    // Odd pitches, counted in banks, put each lane in its own.
    const int odd = element == 2 ? 2 : 1;
    window_pitch = kSpan + tap_blocks * kSums + odd;
    companion_pitch = kSpan + odd;
    tap_pitch = taps | 1;
    shared_bytes = size_t{1} * kWidth * (window_pitch + companion_pitch) * element +
                   size_t{1} * (jobs * kSums * (kWidth + 1) + heads * tap_pitch) * std::max(element, 4);
  }
};

// sums[n] += factors[m] * window[n + m], for each m below `count`. Two loads feed 16 FMAs.
template <typename S, typename T, typename F>
__device__ __forceinline__ void correlate(S (&sums)[kSums], const T* window, const F* factors, int count) {
  S held[kSums];
#pragma unroll
  for (int n = 0; n < kSums - 1; ++n) held[n] = widen(window[n]);
#pragma unroll 1
  for (; count > 0; count -= kSums, window += kSums, factors += kSums) {
#pragma unroll
    for (int m = 0; m < kSums; ++m) {
      if (m >= count) return;
      held[(m + kSums - 1) % kSums] = widen(window[m + kSums - 1]);
      const S factor = widen(factors[m]);
#pragma unroll
      for (int n = 0; n < kSums; ++n) sums[n] = fma(factor, held[(m + n) % kSums], sums[n]);
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 2 : 3)
    kernel(const Problem p, const Schedule schedule, const Shape shape) {
  using S = Accumulator<T>;
  constexpr int kTotalPitch = kWidth + 1;
  S* const totals = dynamic_shared<S>();  // (jobs, 16 taps, channels)
  S* const taps = totals + shape.jobs * kSums * kTotalPitch;
  T* const window = reinterpret_cast<T*>(taps + shape.heads * shape.tap_pitch);
  T* const companion = window + kWidth * shape.window_pitch;  // Then the results.

  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64_t group = blockIdx.x / schedule.channel_blocks, channel = blockIdx.x % schedule.channel_blocks * kWidth;
  const int64_t own_channel = min(channel + lane, p.channels - 1), first_head = channel / p.head_channels();
  const S* const own_taps = taps + (own_channel / p.head_channels() - first_head) * shape.tap_pitch;
  const T* const own_window = window + lane * shape.window_pitch;
  T* const own_companion = companion + lane * shape.companion_pitch;
  const S bias = p.bias.data ? read<T>(p.bias, own_channel) : 0;
  for (int head = warp; p.target.data && head < shape.heads && first_head + head < p.heads; head += kWarps) {
    for (int k = lane; k < shape.taps; k += 32) {
      taps[head * shape.tap_pitch + k] = read<T>(p.weight, p.tap_index(first_head + head, k));
    }
  }
  for (int i = threadIdx.x; i < shape.jobs * kSums * kTotalPitch; i += kThreads) totals[i] = 0;

  const int64_t last = schedule.first(group + 1);
  for (int64_t index = schedule.first(group); index < last; ++index) {
    const Segment s = locate(p, schedule, index);
    const auto tile = [&](const View& view, int64_t first, int count, int64_t end, T* shared, int pitch) {
      return make_tile(p, view, s.row, channel, kWidth, first, count, end, shared, pitch, 1);
    };
    if (s.live > 0) {
      const int count = round_up(s.live, kSums) + shape.tap_blocks * kSums;
      load_elements<kThreads>(tile(p.source, s.start - p.padding, count, s.end, window, shape.window_pitch));
      if (shape.jobs) {
        load_elements<kThreads>(tile(p.companion, s.start, s.live, s.start + s.live, companion, shape.companion_pitch));
      }
    }
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();

    for (int job = warp; job < shape.jobs; job += kWarps) {
      const int k = job % shape.tap_blocks * kSums, t = job / shape.tap_blocks * shape.job_frames;
      if (t >= s.live) break;
      S sums[kSums] = {};
      correlate(sums, own_window + k + t, own_companion + t, min(s.live - t, shape.job_frames));
#pragma unroll
      for (int n = 0; n < kSums; ++n) {
        if (k + n < shape.taps) totals[(job * kSums + n) * kTotalPitch + lane] += sums[n];
      }
    }
    if (shape.jobs) __syncthreads();
    if (!p.target.data) continue;

    if (const int t = warp * kSums; t < s.frames) {
      S sums[kSums];
#pragma unroll
      for (int n = 0; n < kSums; ++n) sums[n] = bias;
      if (t < s.live) correlate(sums, own_window + t, own_taps, shape.taps);
#pragma unroll
      for (int n = 0; n < kSums; ++n) own_companion[t + n] = narrow<T>(t + n < s.live ? sums[n] : 0);
    }
    __syncthreads();
    store_elements<kThreads>(tile(p.target, s.start, s.frames, s.start + s.frames, companion, shape.companion_pitch),
                             p.frames_inner);
    if (shape.jobs) __syncthreads();  // The next companion replaces the results.
  }

  if (!shape.jobs) return;
  const int units = static_cast<int>(min(p.channels - channel, int64_t{kWidth})) / shape.unit;
  S* const partials = static_cast<S*>(p.workspace) + (group * p.channels + channel) / shape.unit * p.taps;
  for (int i = threadIdx.x; i < units * shape.taps; i += kThreads) {
    S total = 0;
    for (int row = i % shape.taps; row < shape.jobs * kSums; row += shape.tap_blocks * kSums) {
      S sum = 0;
      for (int c = 0; c < shape.unit; ++c) sum += totals[row * kTotalPitch + i / shape.taps * shape.unit + c];
      total += sum;
    }
    partials[i] = total;
  }
}

}  // namespace

std::optional<Partials> plan(const Problem& p, bool gradient, const DeviceInfo& device) {
  if (static_cast<size_t>(p.taps) > device.max_shared_bytes) return {};
  const Shape shape(p, gradient);
  if (shape.shared_bytes > device.max_shared_bytes) return {};
  return Partials{Schedule(p, kWidth, kSpan, gradient, device).groups(), shape.unit};
}

void run(const Problem& p, const Context& context) {
  const Shape shape(p, p.gradient.data);
  const Schedule schedule(p, kWidth, kSpan, p.gradient.data, device_info(context.device));
  const unsigned grid = grid_of(schedule.groups() * schedule.channel_blocks);
  switch_dtype(p.dtype, [&](auto tag) {
    launch(kernel<decltype(tag)>, grid, kThreads, shape.shared_bytes, context, p, schedule, shape);
  });
}

}  // namespace tw::cuda::sliding
