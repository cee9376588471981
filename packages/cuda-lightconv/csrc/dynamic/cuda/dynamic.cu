// Dynamic convolution. A block takes 64 frames of one head, and either filters a tile of its channels or finds its
// taps' gradient. Blocks that read the same memory are neighbours, so that the L2 cache serves all but the first.
#include "cuda/packs.cuh"
#include "dynamic/cuda/taps.cuh"

namespace tw::cuda {
namespace dynamic {
namespace {

constexpr int kSpan = 64, kMostLineThreads = 16;
constexpr int kFilterFrames = 8;                       // A thread's, in the filter.
constexpr int kGradientFrames = 4, kGradientTaps = 8;  // A thread's, in the gradient.

// A thread has `kCount` neighbouring channels. A tile's lines are frames, whatever the tensors' layout.
template <typename T>
struct Lines {
  using S = Accumulator<T>;
  static constexpr int kCount = kPerPack<S>, kWidth = kMostLineThreads * kCount;
  static constexpr int kPitch = kWidth + kPerPack<T>;

  static __device__ __forceinline__ void read(S (&values)[kCount], const T* source) {
    const auto pack = Pack<T, kCount>::load(source);
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = widen(pack.values[i]);
  }
};

struct Shape {
  int run;  // Longer filters are taken this many taps at a time.
  int window_frames, tap_pitch;
  int filter_blocks, roles;  // For each head and span.
  int spans;
  int line_bits;  // A line takes 2^line_bits threads. A small head needs few, which leaves whole warps nothing to do.
  bool source_packs, second_input_packs, target_packs;

  TW_HOST_DEVICE int line_threads() const { return 1 << line_bits; }
};

// What a block works on.
struct Place {
  int64_t row, head, start, length;
  int frames;
};

// Starts to load `count` frames from `first`, of the head's channels from `channel`.
template <typename T>
__device__ __forceinline__ void load_lines(const Problem& p, const Shape& shape, const View& view, bool packs,
                                           const Place& place, int64_t channel, int64_t first, int count, T* shared) {
  using L = Lines<T>;
  const auto within = [&](int64_t frame) { return static_cast<int>(min(max(frame, int64_t{0}), int64_t{count})); };
  const int width = shape.line_threads() * L::kCount;
  const int channels = static_cast<int>(min(p.head_channels() - channel, int64_t{width}));
  const Tile<T> tile{shared, view.at<T>(place.row, place.head * p.head_channels() + channel, first),
                     Axis{width, 0, channels, 1, view.channel},
                     Axis{count, within(-first), within(place.length - first), L::kPitch, view.frame}};
  packs ? load_channel_packs<kThreads>(tile, width / kPerPack<T>) : load_elements<kThreads>(tile);
  commit_copies();
}

// Stores a thread's sums, of which `frames` by `channels` lie in the tensor.
template <typename T, typename S, int Count>
__device__ __forceinline__ void store_sums(const Problem& p, bool packs, T* target,
                                           const S (&sums)[kFilterFrames][Count], int frames, int channels) {
  if (packs && !p.frames_inner) {
#pragma unroll
    for (int n = 0; n < kFilterFrames; ++n) {
      if (n < frames) narrow_pack<T, Count>(sums[n]).store(target + n * p.target.frame);
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < Count; ++i, target += p.target.channel) {
    if (i >= channels) break;
    S line[kFilterFrames];
#pragma unroll
    for (int n = 0; n < kFilterFrames; ++n) line[n] = sums[n][i];
    if (packs && frames >= kFilterFrames) {
#pragma unroll
      for (int n = 0; n < kFilterFrames; n += kPerPack<T>) narrow_pack<T, kPerPack<T>>(line + n).store(target + n);
    } else {
#pragma unroll
      for (int n = 0; n < kFilterFrames; ++n) {
        if (n < frames) target[n * p.target.frame] = narrow<T>(line[n]);
      }
    }
  }
}

// y, or dx. For dx a tap belongs to the source's frame, so its rows are stored backwards and each one frame earlier.
template <typename T>
__device__ __forceinline__ void filter(const Dynamic& call, const Shape& shape, const Place& place, int64_t channel) {
  using L = Lines<T>;
  using S = typename L::S;
  const Problem& p = call.filter;
  T* const window = dynamic_shared<T>();
  S* const taps = reinterpret_cast<S*>(window + shape.window_frames * L::kPitch);
  const int c = (threadIdx.x & (shape.line_threads() - 1)) * L::kCount;
  const int t = (threadIdx.x >> shape.line_bits) * kFilterFrames;
  const int64_t own_channel = place.head * p.head_channels() + channel + c;
  const int channels = static_cast<int>(min(p.head_channels() - channel - c, int64_t{L::kCount}));
  S sums[kFilterFrames][L::kCount] = {};

#pragma unroll 1
  for (int64_t done = 0; done < p.taps && place.start < place.length; done += shape.run) {
    const int count = static_cast<int>(min(p.taps - done, int64_t{shape.run}));
    const int64_t first = place.start + done - p.padding;
    if (done) __syncthreads();
    load_lines(p, shape, p.source, shape.source_packs, place, channel, first, kSpan + count - 1, window);
    TapTile<T> tile{taps, shape.tap_pitch, place.row, place.head, place.length, place.start, done, kSpan, count};
    if (p.reversed) {
      tile.step = 1 - shape.tap_pitch, tile.shared -= (count - 1) * tile.step;
      tile.first_frame = first, tile.first_tap = p.taps - done - count, tile.frames += count - 1;
    }
    tile.load(call);
    wait_for_copies<0>();
    __syncthreads();
    if (channels <= 0 || t >= place.frames) continue;

    const T* lines = window + t * L::kPitch + c;
    const S* factors = taps + t;
    S held[kFilterFrames][L::kCount];
#pragma unroll
    for (int n = 0; n < kFilterFrames - 1; ++n) L::read(held[n], lines + n * L::kPitch);
#pragma unroll 1
    for (int left = count; left > 0; left -= kFilterFrames, lines += kFilterFrames * L::kPitch) {
#pragma unroll
      for (int k = 0; k < kFilterFrames; ++k, factors += shape.tap_pitch) {
        if (k >= left) break;
        L::read(held[(k + kFilterFrames - 1) % kFilterFrames], lines + (k + kFilterFrames - 1) * L::kPitch);
#pragma unroll
        for (int n = 0; n < kFilterFrames; n += L::kCount) {
          const auto factor = Pack<S, L::kCount>::load(factors + n);
#pragma unroll
          for (int m = 0; m < L::kCount; ++m) {
#pragma unroll
            for (int i = 0; i < L::kCount; ++i) {
              sums[n + m][i] = fma(factor.values[m], held[(k + n + m) % kFilterFrames][i], sums[n + m][i]);
            }
          }
        }
      }
    }
  }

  if (channels <= 0 || t >= place.frames) return;
  const int live = static_cast<int>(min(max(place.length - place.start - t, int64_t{0}), int64_t{kFilterFrames}));
#pragma unroll
  for (int i = 0; i < L::kCount; ++i) {
    const S bias = p.bias.data && i < channels ? read<T>(p.bias, own_channel + i) : 0;
#pragma unroll
    for (int n = 0; n < kFilterFrames; ++n) sums[n][i] = n < live ? sums[n][i] + bias : 0;
  }
  store_sums(p, shape.target_packs, p.target.at<T>(place.row, own_channel, place.start + t), sums, place.frames - t,
             channels);
}

// Adds a tile's products to `totals`, or sets them. Eight threads share four frames, and divide the taps among them,
// and then the channels. Each starts at another channel, which keeps them in different banks.
template <typename T>
__device__ __forceinline__ void add_products(const TapTile<T>& totals, const T* upstream, const T* window,
                                             int line_threads, bool add) {
  using L = Lines<T>;
  using S = typename L::S;
  const int blocks = ceil_div(totals.taps, kGradientTaps), sharers = min(8 >> (32 - __clz(blocks - 1)), line_threads);
  const int member = threadIdx.x % 8, t = threadIdx.x / 8 * kGradientFrames, k = member / sharers * kGradientTaps;
  S sums[kGradientTaps][kGradientFrames] = {};
#pragma unroll 1
  for (int turn = 0; turn < line_threads && k < totals.taps; turn += sharers) {
    const int c = ((member + turn) & (line_threads - 1)) * L::kCount;
    S own[kGradientFrames][L::kCount];
#pragma unroll
    for (int n = 0; n < kGradientFrames; ++n) L::read(own[n], upstream + (t + n) * L::kPitch + c);
#pragma unroll
    for (int m = 0; m < kGradientFrames + kGradientTaps - 1; ++m) {
      S line[L::kCount];
      L::read(line, window + (t + k + m) * L::kPitch + c);
#pragma unroll
      for (int n = 0; n < kGradientFrames; ++n) {
        if (m < n || m - n >= kGradientTaps) continue;
#pragma unroll
        for (int i = 0; i < L::kCount; ++i) sums[m - n][n] = fma(own[n][i], line[i], sums[m - n][n]);
      }
    }
  }
#pragma unroll 1
  for (int flip = 1; flip < sharers; flip *= 2) {
#pragma unroll
    for (auto& tap : sums) {
#pragma unroll
      for (S& sum : tap) sum += __shfl_xor_sync(~0u, sum, flip);
    }
  }
#pragma unroll
  for (int j = 0; j < kGradientTaps; ++j) {
    if (member % sharers || k + j >= totals.taps) break;
#pragma unroll
    for (int n = 0; n < kGradientFrames; n += L::kCount) {
      S* const slot = &totals.at(t + n, k + j);
      auto pack = add ? Pack<S, L::kCount>::load(slot) : Pack<S, L::kCount>{};
#pragma unroll
      for (int i = 0; i < L::kCount; ++i) pack.values[i] += sums[j][n + i];
      pack.store_shared(slot);
    }
  }
}

// The softmax's gradient needs the mean of a frame's products over all taps. With several runs, that takes a pass.
template <typename T>
__device__ __forceinline__ void taps_gradient(const Dynamic& call, const Shape& shape, const Place& place) {
  using L = Lines<T>;
  using S = typename L::S;
  constexpr int kPitch = kSpan + L::kCount;
  const Problem& p = call.filter;
  T* const window = dynamic_shared<T>();
  T* const upstream = window + shape.window_frames * L::kPitch;
  S* const products = reinterpret_cast<S*>(upstream + kSpan * L::kPitch);
  const bool two_passes = call.softmax && p.taps > shape.run, is_live = place.start < place.length;
  const int f = threadIdx.x;
  S mean = 0;
#pragma unroll 1
  for (int pass = two_passes ? 0 : 1; pass < 2; ++pass) {
#pragma unroll 1
    for (int64_t done = 0; done < p.taps; done += shape.run) {
      const int count = static_cast<int>(min(p.taps - done, int64_t{shape.run}));
      const TapTile<T> totals{products,    kPitch, place.row,    place.head, place.length,
                              place.start, done,   place.frames, count};
      TapTile<T> shares = totals;
      shares.shared += shape.run * kPitch;
#pragma unroll 1
      for (int64_t channel = 0; channel < p.head_channels() && is_live; channel += L::kWidth) {
        load_lines(p, shape, p.source, shape.source_packs, place, channel, place.start, kSpan, upstream);
        load_lines(p, shape, p.second_input, shape.second_input_packs, place, channel,
                   place.start + done - (p.taps - 1 - p.padding), kSpan + round_up(count, kGradientTaps) - 1, window);
        if (call.softmax && channel == 0) shares.load(call);
        wait_for_copies<0>();
        __syncthreads();
        add_products(totals, upstream, window, shape.line_threads(), channel > 0);
        __syncthreads();
      }
      if (call.softmax) {
        const int taps = f < place.frames && totals.is_live(f) ? count : 0;
#pragma unroll 4
        for (int k = 0; k < (two_passes && pass == 1 ? 0 : taps); ++k)
          mean = fma(shares.at(f, k), totals.at(f, k), mean);
#pragma unroll 4
        for (int k = 0; k < taps; ++k) totals.at(f, k) = shares.at(f, k) * (totals.at(f, k) - mean);
        __syncthreads();
      }
      if (pass == 1) totals.store(call.gradient);
    }
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 2 : 4) kernel(const Dynamic call, const Shape shape) {
  const Problem& p = call.filter;
  const unsigned heads = static_cast<unsigned>(p.heads), job = blockIdx.x / shape.roles, span = job / heads;
  const int role = blockIdx.x % shape.roles;
  Place place{span / shape.spans, job % heads, int64_t{span % shape.spans} * kSpan, 0, 0};
  place.length = p.length(place.row);
  place.frames = static_cast<int>(min(p.frames - place.start, int64_t{kSpan}));
  if (role < shape.filter_blocks) {
    filter<T>(call, shape, place, int64_t{role} * Lines<T>::kWidth);
  } else {
    taps_gradient<T>(call, shape, place);
  }
}

template <typename T>
void launch_for(const Dynamic& call, const Context& context) {
  using L = Lines<T>;
  const Problem& p = call.filter;
  const bool gradient = call.gradient.values.data;
  const auto in_packs = [&](const View& view) {
    return p.head_channels() % kPerPack<T> == 0 && is_aligned(view, false, sizeof(T));
  };
  Shape shape{};
  const int64_t filter_blocks = p.target.data ? ceil_div<int64_t>(p.head_channels(), L::kWidth) : 0;
  const int64_t spans = ceil_div<int64_t>(p.frames, kSpan);
  const unsigned blocks = grid_of(p.batch * spans * p.heads * (filter_blocks + gradient));
  shape.filter_blocks = static_cast<int>(filter_blocks), shape.roles = shape.filter_blocks + gradient;
  shape.spans = static_cast<int>(spans);
  while (shape.line_threads() * L::kCount < std::min<int64_t>(p.head_channels(), L::kWidth)) ++shape.line_bits;
  shape.source_packs = in_packs(p.source), shape.second_input_packs = in_packs(p.second_input);
  shape.target_packs = p.frames_inner ? is_aligned(p.target, true, sizeof(T)) : in_packs(p.target);

  size_t bytes = 0;
  for (const int most : {64, 32, 16}) {
    shape.run = static_cast<int>(std::min<int64_t>(round_up<int64_t>(p.taps, kGradientTaps), most));
    shape.window_frames = kSpan + shape.run;
    shape.tap_pitch = kSpan + (p.reversed ? shape.run : 0) + L::kCount;
    const size_t sums = gradient ? 2 * (kSpan + L::kCount) : shape.tap_pitch;
    bytes =
        (shape.window_frames + gradient * kSpan) * L::kPitch * sizeof(T) + shape.run * sums * sizeof(Accumulator<T>);
    if (blocks_that_fit(bytes, device_info(context.device)) >= (most == 64 ? 2 : 1)) break;
  }
  launch(kernel<T>, blocks, kThreads, bytes, context, call, shape);
}

}  // namespace
}  // namespace dynamic

void run_dynamic(const Dynamic& call, const Context& context) {
  switch_dtype(call.filter.dtype, [&](auto tag) { dynamic::launch_for<decltype(tag)>(call, context); });
}

}  // namespace tw::cuda
