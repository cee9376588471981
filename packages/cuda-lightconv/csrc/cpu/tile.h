// Moves frames between a tensor of any strides and a tile.
//
// A tile is a set of columns. A column holds one vector for each frame, and a vector's lanes are neighbouring channels.
// So the arithmetic is the same for every layout and dtype.
#pragma once

#include <algorithm>

#include "common/cpu/lanes.h"
#include "problem.h"

namespace tw::TW_ISA {

// Some channels and frames of one batch row.
template <typename T>
struct Patch {
  T* data;
  int64_t channel_stride, frame_stride, channels, frames;

  Patch(const View& view, int64_t b, int64_t c, int64_t t, int64_t channels, int64_t frames)
      : data(view.at<T>(b, c, t)),
        channel_stride(view.channel),
        frame_stride(view.frame),
        channels(channels),
        frames(frames) {}

  Patch strip(int64_t first, int64_t count) const {
    Patch part = *this;
    part.data += first * channel_stride;
    part.channels = count;
    return part;
  }

  Patch after(int64_t skipped) const {
    Patch part = *this;
    part.data += skipped * frame_stride;
    part.frames -= skipped;
    return part;
  }
};

// Copies a patch into columns that lie `pitch` apart, or with `Out` back. Lanes past the last channel become zero.
// The vector paths call `prefetcher.advance()` about once for each 8 vectors.
template <bool Out, typename T, typename Prefetcher, typename S = Accumulator<T>>
void transfer(const Patch<T> patch, Vec<S>* tile, const int64_t pitch, Prefetcher& prefetcher) {
  constexpr int lanes = kLanes<S>;
  T* const data = patch.data;
  const int64_t channel_stride = patch.channel_stride, frame_stride = patch.frame_stride;
  const int64_t channels = patch.channels, frames = patch.frames;
  const int64_t whole = channels / lanes;
  if (channel_stride == 1) {
    // Two columns at a time take a cache line of float32.
    const auto copy = [&](int64_t column, auto count) {
      T* row = data + column * lanes;
      Vec<S>* vectors = tile + column * pitch;
#pragma GCC unroll 4
      for (int64_t t = 0; t < frames; ++t, row += frame_stride) {
        if (t % 4 == 0) prefetcher.advance();
        for (int i = 0; i < count; ++i) {
          if constexpr (Out) {
            store(row + i * lanes, vectors[i * pitch + t]);
          } else {
            vectors[i * pitch + t] = load(row + i * lanes);
          }
        }
      }
    };
    for (int64_t column = 0; column + 2 <= whole; column += 2) copy(column, std::integral_constant<int, 2>{});
    if (whole % 2) copy(whole - 1, std::integral_constant<int, 1>{});
  } else if (frame_stride == 1 && frames >= lanes) {
    for (int64_t column = 0; column < whole; ++column) {
      for (int64_t next = 0; next < frames; next += lanes) {
        const int64_t t = std::min(next, frames - lanes);  // The last square overlaps the one before.
        T* corner = data + column * lanes * channel_stride + t;
        Vec<S>* vectors = tile + column * pitch + t;
        prefetcher.advance();
        if constexpr (Out) {
          transposed<S>([&](int i) { return vectors[i]; },
                        [&](int i, Vec<S> row) { store(corner + i * channel_stride, row); });
        } else {
          transposed<S>([&](int i) { return load(corner + i * channel_stride); },
                        [&](int i, Vec<S> row) { vectors[i] = row; });
        }
      }
    }
  } else if (!Out && channel_stride == 0) {
    for (int64_t t = 0; t < frames; ++t) {
      const Vec<S> value = broadcast(widen(data[t * frame_stride]));
      for (int64_t column = 0; column < whole; ++column) tile[column * pitch + t] = value;
    }
  } else {
    for (int64_t column = 0; column < whole; ++column) {
      for (int64_t t = 0; t < frames; ++t) {
        T* const first = data + column * lanes * channel_stride + t * frame_stride;
        T values[lanes];
        if constexpr (Out) {
          store(values, tile[column * pitch + t]);
          for (int lane = 0; lane < lanes; ++lane) first[lane * channel_stride] = values[lane];
        } else {
          for (int lane = 0; lane < lanes; ++lane) values[lane] = first[lane * channel_stride];
          tile[column * pitch + t] = load(values);
        }
      }
    }
  }
  const int count = static_cast<int>(channels % lanes);
  Vec<S>* const vectors = tile + whole * pitch;
  if (!Out && count) std::fill_n(vectors, frames, Vec<S>{});
  for (int lane = 0; lane < count; ++lane) {
    T* line = data + (whole * lanes + lane) * channel_stride;
    S* values = reinterpret_cast<S*>(vectors) + lane;
    for (int64_t t = 0; t < frames; ++t) {
      if constexpr (Out) {
        line[t * frame_stride] = narrow<T>(values[t * lanes]);
      } else {
        values[t * lanes] = widen(line[t * frame_stride]);
      }
    }
  }
}

}  // namespace tw::TW_ISA
