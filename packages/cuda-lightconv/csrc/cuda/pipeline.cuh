// The loop that the tiled kernels share: fetch a tile into shared memory, work on it, and store its results.
#pragma once

#include "cuda/packs.cuh"

namespace tw::cuda {

// A tile in shared memory: a window of the source, and the second input, which the results then replace. Its lines run
// along the target's inner axis, an odd number of packs apart, so that they meet no bank conflicts.
struct Tiling {
  int width, span;  // Channels and frames of the target.
  int stages;       // With two, the next tile arrives during the work. With one, only other blocks hide the wait.
  int lead;         // The window starts this many frames early, so that it is aligned.
  int halo;         // It is this many frames longer than the span.
  int window_pitch, second_input_pitch, window_size, second_input_size, element_bytes;
  Access source, second_input, target;

  static int lead_of(const Problem& p) {
    return p.frames_inner ? static_cast<int>(-p.padding & (16 / bytes_of(p.dtype) - 1)) : 0;
  }

  Tiling() = default;
  // The sizes must be whole packs.
  Tiling(const Problem& p, int width, int span, int halo, int stages)
      : width(width), span(span), stages(stages), lead(lead_of(p)), halo(halo), element_bytes(bytes_of(p.dtype)) {
    const int pack = 16 / element_bytes;
    const auto pitch = [&](int frames) { return (((p.frames_inner ? frames : width) / pack + 1) | 1) * pack; };
    window_pitch = pitch(span + halo);
    second_input_pitch = pitch(span);
    window_size = window_pitch * (p.frames_inner ? width : span + halo);
    second_input_size = second_input_pitch * (p.frames_inner ? width : span);
    source = access_of(p, p.source, element_bytes);
    second_input = access_of(p, p.second_input, element_bytes);
    target = access_of(p, p.target, element_bytes);
  }

  // Without a second input, one stage holds the results.
  TW_HOST_DEVICE int shared_bytes(bool has_second_input) const {
    return (stages * window_size + (has_second_input ? stages : 1) * second_input_size) * element_bytes;
  }
};

// The pitch of lines of channels, which is known at compile time.
template <typename T, int Lanes>
inline constexpr int kRowPitch = (Lanes + 1) * kPerPack<T>;

// Takes this block through its group's segments. `set_up()` runs once, while the first tile is on its way.
// `work(segment, window, results)` gets tiles that are filled up to a multiple of `Granule` frames, with zeros past
// the row's end, and finds any second input in `results`. The tiles lie at the start of the dynamic shared memory.
template <typename T, int Threads, int Lanes, bool FramesInner, int Granule, typename SetUp, typename Work>
__device__ __forceinline__ void for_each_tile(const Problem& p, const Schedule& schedule, const Tiling& tiling,
                                              SetUp set_up, Work work) {
  const bool has_second_input = p.second_input.data, ahead = tiling.stages == 2;
  const int window_pitch = FramesInner ? tiling.window_pitch : kRowPitch<T, Lanes>;
  const int second_input_pitch = FramesInner ? tiling.second_input_pitch : kRowPitch<T, Lanes>;
  const auto window = [&](int stage) { return dynamic_shared<T>() + stage * tiling.window_size; };
  const auto results = [&](int stage) {
    return window(tiling.stages) + (has_second_input ? stage * tiling.second_input_size : 0);
  };
  const auto tile = [&](const View& view, int64_t row, int first, int count, int end, T* shared, int pitch) {
    return make_tile(p, view, row, schedule.channel(), tiling.width, first, count, end, shared, FramesInner ? pitch : 1,
                     FramesInner ? 1 : pitch);
  };
  // Calls `body(tile, access)` for the window, and for any second input.
  const auto for_inputs = [&](const Segment& s, int stage, auto body) {
    const int count = round_up(s.live, Granule), first = s.start - static_cast<int>(p.padding) - tiling.lead;
    if (count == 0) return;
    body(tile(p.source, s.row, first, count + tiling.halo, s.end, window(stage), window_pitch), tiling.source);
    if (!has_second_input) return;
    body(tile(p.second_input, s.row, s.start, count, s.start + s.live, results(stage), second_input_pitch),
         tiling.second_input);
  };
  const auto receive = [&](const Segment& s, int stage) {
    wait_for_copies<0>();
    if (FramesInner && (tiling.source == Access::kShiftedPacks || tiling.second_input == Access::kShiftedPacks)) {
      for_inputs(s, stage, [](const Tile<T>& part, Access access) {
        if (access == Access::kShiftedPacks) align_frame_packs<Threads, Lanes>(part);
      });
    }
    __syncthreads();
  };

  const int first = schedule.first(schedule.group()), count = schedule.first(schedule.group() + 1) - first;
  Segment s{};
#pragma unroll 1
  for (int round = 0; round < count + ahead; ++round) {
    const int stage = ahead ? 1 - round % 2 : 0;
    const Segment next = round < count ? locate(p, schedule, first + round) : Segment{};
    if (ahead) receive(s, stage);
    for_inputs(next, ahead ? round % 2 : 0,
               [](const Tile<T>& part, Access access) { load<Threads, Lanes, FramesInner>(part, access); });
    commit_copies();
    if (round == 0) set_up();
    if (!ahead) receive(s = next, stage);
    if (round >= ahead) {
      work(s, window(stage), results(stage));
      __syncthreads();
      if (p.target.data) {
        store<Threads, Lanes, FramesInner>(
            tile(p.target, s.row, s.start, s.frames, s.start + s.frames, results(stage), second_input_pitch),
            tiling.target);
        if (!ahead && has_second_input) __syncthreads();
      }
    }
    s = next;
  }
}

}  // namespace tw::cuda
