// The general tiled kernel. A thread has one channel, and slides a window through its registers, four frames at a time.
#include <numeric>

#include "cuda/pipeline.cuh"

namespace tw::cuda::sliding {
namespace {

constexpr int kThreads = 128;
constexpr int kSums = 16, kQuad = 4;

// The threads on one line. A line of channels is at least 128 bytes, and a warp's worth.
template <typename T, bool FramesInner>
constexpr int kLanes = FramesInner      ? 32
                       : sizeof(T) == 8 ? 16
                                        : 8;

// The gradient is cut into jobs of `job_taps` taps by `job_frames` frames, so that there is one for every thread.
struct Shape {
  Tiling tiling;
  int skipped;  // The zeros before the first tap, which make up for the part of the lead that is no whole quad.
  int quads;    // Of taps.
  int job_taps, tap_blocks, jobs, job_frames;
  int unit, heads;  // `heads` is the most that a block touches.
  size_t shared_bytes;

  Shape(const Problem& p, bool gradient, int tile_bytes) {
    const int element = bytes_of(p.dtype), elements = tile_bytes / element, frames = static_cast<int>(p.frames);
    int width = p.frames_inner ? 8 : element == 2 ? 64 : 32;
    const int span = round_up(ceil_div(frames, ceil_div(frames, std::max(elements / width, kSums))), kSums);
    while (p.frames_inner && width < 64 && 2 * width * span <= elements) width *= 2;

    const int lead = Tiling::lead_of(p);
    skipped = lead % kQuad;
    quads = ceil_div(skipped + static_cast<int>(p.taps), kQuad);
    job_taps = quads <= 2 ? quads * kQuad : kSums;
    tap_blocks = ceil_div(quads * kQuad, job_taps);
    job_frames = round_up(ceil_div(span, std::max(1, kThreads / width / tap_blocks)), kQuad);
    jobs = gradient ? tap_blocks * ceil_div(span, job_frames) : 0;
    unit = static_cast<int>(std::gcd<int64_t>(p.head_channels(), width));
    heads = static_cast<int>(ceil_div<int64_t>(width - unit, p.head_channels()) + 1);
    tiling = Tiling(p, width, span, round_up(lead - skipped + tap_blocks * job_taps, 8), 1);
    shared_bytes = tiling.shared_bytes(gradient || p.second_input.data) +
                   size_t{1} * (jobs * job_taps * width + heads * tap_pitch()) * std::max(element, 4);
  }

  TW_HOST_DEVICE int tap_pitch() const { return (quads | 1) * kQuad; }
};

// The largest tile of which a multiprocessor holds three, or else two, or one. The smallest leaves warps idle.
std::optional<Shape> choose(const Problem& p, bool gradient, const DeviceInfo& device) {
  for (int wanted = 3; wanted > 0; --wanted) {
    for (int kib = 16; kib >= (wanted == 3 ? 8 : 4); kib /= 2) {
      const Shape shape(p, gradient, kib * 1024);
      if (blocks_that_fit(shape.shared_bytes, device) >= wanted) return shape;
    }
  }
  return {};
}

// Four neighbouring frames of one channel, which lie `Pitch` apart.
template <int Pitch, typename S, typename T>
__device__ __forceinline__ void read_quad(S* quad, const T* source) {
  constexpr int kCount = Pitch > 1 ? 1 : kPerPack<T> < kQuad ? kPerPack<T> : kQuad;
#pragma unroll
  for (int i = 0; i < kQuad; i += kCount) {
    const auto pack = Pack<T, kCount>::load(source + i * Pitch);
#pragma unroll
    for (int j = 0; j < kCount; ++j) quad[i + j] = widen(pack.values[j]);
  }
}

// sums[n] += factors[m] * window[n + m], for each m below 4 * quads. Two quads feed 4 * Sums FMAs.
template <int Pitch, int FactorPitch, typename S, int Sums, typename T, typename F>
__device__ __forceinline__ void correlate(S (&sums)[Sums], const T* window, const F* factors, int quads) {
  constexpr int kHeld = Sums + kQuad;
  S held[kHeld];
#pragma unroll
  for (int n = 0; n < Sums; n += kQuad) read_quad<Pitch>(held + n, window + n * Pitch);
#pragma unroll 1
  for (;; window += kHeld * Pitch, factors += kHeld * FactorPitch) {
#pragma unroll
    for (int m = 0; m < kHeld; m += kQuad) {
      S factor[kQuad];
      read_quad<FactorPitch>(factor, factors + m * FactorPitch);
      read_quad<Pitch>(held + (m + Sums) % kHeld, window + (m + Sums) * Pitch);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
#pragma unroll
        for (int n = 0; n < Sums; ++n) sums[n] = fma(factor[i], held[(m + i + n) % kHeld], sums[n]);
      }
      if (--quads == 0) return;
    }
  }
}

// Filters 16 frames of one channel into `results`, of which the first `live` are inside the row.
template <int Pitch, typename T, typename S>
__device__ __forceinline__ void filter(const Problem& p, const Shape& shape, const T* window, const S* taps, S bias,
                                       int live, T* results) {
  S sums[kSums] = {};
  if (live > 0) {
#pragma unroll
    for (S& sum : sums) sum = bias;
    correlate<Pitch, 1>(sums, window, taps, shape.quads);
    S check = 0;
#pragma unroll
    for (const S sum : sums) check += sum;
    if (check != check) {  // A zero round the taps times an infinity or a NaN puts NaNs where the definition has none.
#pragma unroll
      for (S& sum : sums) sum = bias;
#pragma unroll 1
      for (int k = shape.skipped; k < shape.skipped + p.taps; ++k) {
#pragma unroll
        for (int n = 0; n < kSums; ++n) sums[n] = fma(taps[k], widen(window[(k + n) * Pitch]), sums[n]);
      }
    }
    if (p.activation == Activation::kSilu) {
#pragma unroll
      for (S& sum : sums) sum = silu(sum);
    } else if (p.activation == Activation::kSiluGradient) {
#pragma unroll
      for (int n = 0; n < kSums; n += kQuad) {
        S upstream[kQuad];
        read_quad<Pitch>(upstream, results + n * Pitch);
#pragma unroll
        for (int i = 0; i < kQuad; ++i) sums[n + i] = upstream[i] * silu_slope(sums[n + i]);
      }
    }
    if (live < kSums) {
#pragma unroll
      for (int n = 0; n < kSums; ++n) sums[n] = n < live ? sums[n] : 0;
    }
  }
  constexpr int kCount = Pitch > 1 ? 1 : kPerPack<T>;
#pragma unroll
  for (int n = 0; n < kSums; n += kCount) narrow_pack<T, kCount>(sums + n).store_shared(results + n * Pitch);
}

// Adds one job's products for one channel to its totals, whose quads lie `width` quads apart.
template <int Taps, int Pitch, typename T, typename S>
__device__ __forceinline__ void add_gradient(S* totals, int width, const T* window, const T* second_input, int frames) {
  S sums[Taps] = {};
  correlate<Pitch, Pitch>(sums, window, second_input, ceil_div(frames, kQuad));
  constexpr int kCount = kPerPack<S>;
#pragma unroll
  for (int n = 0; n < Taps; n += kCount) {
    S* const slot = totals + n / kQuad * width * kQuad + n % kQuad;
    auto pack = Pack<S, kCount>::load(slot);
#pragma unroll
    for (int i = 0; i < kCount; ++i) pack.values[i] += sums[n + i];
    pack.store_shared(slot);
  }
}

// Sums the totals over the jobs and then over each unit's channels, into the workspace.
template <typename S>
__device__ __forceinline__ void write_partials(const Problem& p, const Schedule& schedule, const Shape& shape,
                                               S* totals) {
  const int width = shape.tiling.width, per_part = shape.tap_blocks * shape.job_taps * width;
  for (int i = threadIdx.x; i < per_part; i += kThreads) {
    S total = 0;
    for (int part = 0; part < shape.jobs / shape.tap_blocks; ++part) total += totals[part * per_part + i];
    totals[i] = total;
  }
  __syncthreads();
  const int taps = static_cast<int>(p.taps);
  const int units = static_cast<int>(min(p.channels - schedule.channel(), int64_t{width})) / shape.unit;
  S* const partials =
      static_cast<S*>(p.workspace) + (schedule.group() * p.channels + schedule.channel()) / shape.unit * p.taps;
  for (int i = threadIdx.x; i < units * taps; i += kThreads) {
    const int k = i % taps + shape.skipped;
    const S* const first = totals + (k / kQuad * width + i / taps * shape.unit) * kQuad + k % kQuad;
    S total = 0;
    for (int c = 0; c < shape.unit; ++c) total += first[c * kQuad];
    partials[i] = total;
  }
}

template <typename T, bool FramesInner>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 2 : 5)
    kernel(const Problem p, const Schedule schedule, const Shape shape) {
  using S = Accumulator<T>;
  constexpr int kOwnLanes = kLanes<T, FramesInner>, kPitch = FramesInner ? 1 : kRowPitch<T, kOwnLanes>;
  const Tiling& tiling = shape.tiling;
  const int width = FramesInner ? tiling.width : kOwnLanes * kPerPack<T>;
  const int c = threadIdx.x & (width - 1), team = threadIdx.x / width, teams = kThreads / width;
  // By job, quad of taps and channel.
  S* const totals = reinterpret_cast<S*>(dynamic_shared<char>() + tiling.shared_bytes(p.second_input.data));
  const int total_count = shape.jobs * shape.job_taps * width;
  S* const taps = totals + total_count;

  const int channel = min(schedule.channel() + c, static_cast<int>(p.channels) - 1);
  const int first_head = schedule.channel() / schedule.head_channels;
  const S* const own_taps = taps + (channel / schedule.head_channels - first_head) * shape.tap_pitch();
  S bias = 0;

  const auto set_up = [&] {
    for (int i = threadIdx.x; i < total_count; i += kThreads) totals[i] = 0;
    if (!p.target.data) return;
    if (p.bias.data) bias = read<T>(p.bias, channel);
#pragma unroll 2
    for (int i = threadIdx.x; i < shape.heads * shape.tap_pitch(); i += kThreads) {
      const int head = first_head + i / shape.tap_pitch(), k = i % shape.tap_pitch() - shape.skipped;
      taps[i] = head < p.heads && k >= 0 && k < p.taps ? read<T>(p.weight, p.tap_index(head, k)) : 0;
    }
  };
  const auto work = [&](const Segment& s, const T* window, T* results) {
    window += (FramesInner ? c * tiling.window_pitch + tiling.lead - shape.skipped : c);
    results += FramesInner ? c * tiling.second_input_pitch : c;
#pragma unroll 1
    for (int job = team; job < shape.jobs; job += teams) {
      const int part = job / shape.tap_blocks, t = part * shape.job_frames, frames = min(s.live - t, shape.job_frames);
      if (frames <= 0) break;
      S* const own = totals + job * shape.job_taps * width + c * kQuad;
      const T* const from = window + (t + (job - part * shape.tap_blocks) * shape.job_taps) * kPitch;
      if (shape.job_taps == kSums) {
        add_gradient<kSums, kPitch>(own, width, from, results + t * kPitch, frames);
      } else if (shape.job_taps == 2 * kQuad) {
        add_gradient<2 * kQuad, kPitch>(own, width, from, results + t * kPitch, frames);
      } else {
        add_gradient<kQuad, kPitch>(own, width, from, results + t * kPitch, frames);
      }
    }
    if (!p.target.data) return;
    if (shape.jobs) __syncthreads();
#pragma unroll 1
    for (int t = team * kSums; t < s.frames; t += teams * kSums) {
      filter<kPitch>(p, shape, window + t * kPitch, own_taps, bias, s.live - t, results + t * kPitch);
    }
  };
  for_each_tile<T, kThreads, kOwnLanes, FramesInner, kSums>(p, schedule, tiling, set_up, work);
  if (shape.jobs) write_partials(p, schedule, shape, totals);
}

}  // namespace

std::optional<Partials> plan(const Problem& p, bool gradient, const DeviceInfo& device) {
  const auto shape = choose(p, gradient, device);
  if (!shape) return {};
  return Partials{Schedule(p, shape->tiling.width, shape->tiling.span, gradient, device).groups(), shape->unit};
}

void run(const Problem& p, const Context& context) {
  const DeviceInfo device = device_info(context.device);
  const Shape shape = *choose(p, p.gradient.data, device);
  const Schedule schedule(p, shape.tiling.width, shape.tiling.span, p.gradient.data, device);
  switch_dtype(p.dtype, [&](auto tag) {
    using T = decltype(tag);
    launch(p.frames_inner ? kernel<T, true> : kernel<T, false>, schedule.blocks(), kThreads, shape.shared_bytes,
           context, p, schedule, shape);
  });
}

}  // namespace tw::cuda::sliding
