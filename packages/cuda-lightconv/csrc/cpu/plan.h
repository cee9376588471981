// How worker.h cuts its work. It depends on the shape alone, so the thread count never changes a sum's order.
#pragma once

#include <algorithm>

#include "cpu/correlate.h"
#include "problem.h"

namespace tw::TW_ISA {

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
    span = even_share(
        p.frames, p.frames_inner ? std::max<int64_t>(512, 4 * p.taps) : std::max<int64_t>(16, 2 * (p.taps + 1)), kSums);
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

}  // namespace tw::TW_ISA
