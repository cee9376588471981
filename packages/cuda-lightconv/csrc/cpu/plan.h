// How the kernels cut their work. It depends on the shape alone, so the thread count never changes a sum's order.
#pragma once

#include <algorithm>

#include "common/cpu/simd.h"
#include "problem.h"

namespace tw::TW_ISA {

// Sums kept in registers. Two FMA units with a latency of four cycles need eight.
inline constexpr int kSums = 8;

// The largest piece when `total` is cut evenly into pieces of about `most`, as a multiple of `multiple`.
inline int64_t even_share(int64_t total, int64_t most, int64_t multiple) {
  return round_up(ceil_div(total, ceil_div(total, most)), multiple);
}

// A segment is up to `span` frames of one batch row, and a block is up to `width` channels. An item, which one thread
// takes, is one block of `group` segments. Its tiles are `strip` channels of a segment, and fit in the L1 cache.
struct Plan {
  int64_t span, row_segments, segments, group, groups;
  int64_t strip, width, blocks;
  int64_t block_heads;  // The most heads that a block touches.

  explicit Plan(const Problem& p) {
    // Segments are long where frames are contiguous. Otherwise they are short and blocks are wide, so that memory is
    // still read in long runs.
    const int64_t most = p.frames_inner ? std::max<int64_t>(512, 4 * p.taps) : std::max<int64_t>(16, 2 * (p.taps + 1));
    span = even_share(p.frames, most, kSums);
    const int64_t depth = std::min(span, p.frames) + std::min(p.taps, p.frames);
    const int64_t multiple = p.frames_inner ? std::max(8, kLanes<float>) : 16;
    strip = std::clamp<int64_t>(2048 / depth / multiple * multiple, multiple, 128);
    width = even_share(p.channels, p.frames_inner ? strip : 1024, multiple);
    blocks = ceil_div(p.channels, width);
    row_segments = ceil_div(p.frames, span);
    segments = p.batch * row_segments;
    // Enough frames to repay setting up the taps, in at least 16 items where that allows.
    group = std::clamp(segments * blocks / 16, ceil_div<int64_t>(128, span), ceil_div<int64_t>(4096, span));
    groups = ceil_div(segments, group);
    block_heads = std::min(p.heads, ceil_div(width - 1, p.head_channels()) + 1);
  }

  int64_t items() const { return groups * blocks; }
};

// A line is a head's channels of one batch row, end to end, and a piece is up to `span` elements of it. A block is
// enough heads to make a long run of memory. An item, which one thread takes, is `group` pieces of each head of a
// block.
struct RowPlan {
  static constexpr int64_t span = 32768;
  int64_t line_size, line_pieces, pieces;
  int64_t block_heads, width, blocks, group;

  explicit RowPlan(const Problem& p)
      : line_size(p.head_channels() * p.frames),
        line_pieces(ceil_div(line_size, span)),
        pieces(p.batch * line_pieces),
        block_heads(std::clamp<int64_t>(span / line_size, 1, std::min<int64_t>(p.heads, 32))),
        width(block_heads * p.head_channels()),
        blocks(ceil_div(p.heads, block_heads)),
        group(ceil_div<int64_t>(4096, line_size)) {}

  int64_t items() const { return ceil_div(pieces, group) * blocks; }

  // A vector spans two rows at most. Tiles cost less for a short line, and for a long filter, since they load a frame
  // once for several taps.
  static bool suits_shape(const Problem& p) {
    const bool long_enough = p.frames >= kLanes<float> && p.head_channels() * p.frames >= (p.taps <= 8 ? 64 : 256);
    return p.frames_inner && long_enough && p.frames < 1 << 30 && p.taps <= 28;
  }
};

}  // namespace tw::TW_ISA
