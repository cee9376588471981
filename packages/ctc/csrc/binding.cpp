#include "common/binding.h"

#include "problem.h"
#include "scan.h"

namespace tw::ctc {
namespace {

using SizesTuple = std::tuple<int64_t, int64_t, int64_t, int64_t, int64_t, int>;
using ScoresTuple = std::tuple<Address, int64_t, int64_t, int64_t>;
using IntegersTuple = std::tuple<Address, int64_t, bool, bool>;
using BatchTuple = std::tuple<ScoresTuple, IntegersTuple, IntegersTuple, IntegersTuple, int64_t, int64_t, int>;

Sizes to_sizes(const SizesTuple& tuple) {
  const auto [frames, rows, classes, longest, pairs, dtype] = tuple;
  return {frames, rows, classes, longest, pairs, static_cast<DType>(dtype)};
}

Scores to_scores(const ScoresTuple& tuple) {
  const auto [data, frame_stride, row_stride, class_stride] = tuple;
  return {pointer(data), frame_stride, row_stride, class_stride};
}

Integers to_integers(const IntegersTuple& tuple) {
  const auto [data, stride, is_64, on_host] = tuple;
  return {pointer(data), stride, is_64, on_host};
}

Batch to_batch(const SizesTuple& sizes, const BatchTuple& tuple) {
  const auto [scores, targets, input_lengths, target_lengths, row_stride, width, blank] = tuple;
  return {to_sizes(sizes),
          to_scores(scores),
          to_integers(targets),
          to_integers(input_lengths),
          to_integers(target_lengths),
          row_stride,
          width,
          blank};
}

Saved to_saved(const Sizes& sizes, Address address, int64_t bytes) {
  Arena arena(pointer(address));
  const Saved saved(sizes, true, arena);
  if (arena.bytes() > bytes) throw std::invalid_argument("the saved buffer does not belong to this input");
  return saved;
}

int64_t scan_batch(int64_t frames, int64_t rows, int64_t classes, const BatchTuple& tensors) {
  return scan(to_batch({frames, rows, classes, 0, 0, 0}, tensors));
}

// Without gradients nothing outlives the call, so the workspace starts with the little that would be saved.
int64_t forward_bytes(const SizesTuple& sizes, bool with_gradients, const ContextTuple& where) {
  const Context context = to_context(where);
  Arena arena(nullptr);
  if (!with_gradients) Saved(to_sizes(sizes), false, arena);
  return arena.bytes() + TW_KERNEL(forward_bytes, context)(to_sizes(sizes), with_gradients, context);
}

void forward(const SizesTuple& sizes, const BatchTuple& tensors, int reduction, bool zero_infinity, bool from_logits,
             Address saved, int64_t saved_bytes, Address workspace, Address loss, const ContextTuple& where) {
  const Context context = to_context(where);
  const Batch batch = to_batch(sizes, tensors);
  Arena arena(pointer(workspace));
  const Saved kept = saved ? to_saved(batch.sizes, saved, saved_bytes) : Saved(batch.sizes, false, arena);
  const Forward call{batch,
                     static_cast<Reduction>(reduction),
                     zero_infinity,
                     from_logits,
                     saved != 0,
                     kept,
                     arena.take<char>(0),
                     pointer(loss)};
  TW_KERNEL(forward, context)(call, context);
}

void backward(const SizesTuple& sizes, const ScoresTuple& scores, const ScoresTuple& gradient, bool from_logits,
              Address saved, int64_t saved_bytes, Address upstream, int64_t upstream_stride,
              const ContextTuple& where) {
  const Context context = to_context(where);
  const Backward call{to_sizes(sizes),
                      to_scores(scores),
                      to_scores(gradient),
                      from_logits,
                      to_saved(to_sizes(sizes), saved, saved_bytes),
                      pointer(upstream),
                      upstream_stride};
  TW_KERNEL(backward, context)(call, context);
}

int64_t align_bytes(const SizesTuple& sizes, const ContextTuple& where) {
  const Context context = to_context(where);
  return TW_KERNEL(align_bytes, context)(to_sizes(sizes), context);
}

void align(const SizesTuple& sizes, const BatchTuple& tensors, Address workspace, Address labels, Address scores,
           const ContextTuple& where) {
  const Context context = to_context(where);
  const Alignment call{to_batch(sizes, tensors), pointer(workspace), pointer<int64_t>(labels), pointer(scores)};
  TW_KERNEL(align, context)(call, context);
}

}  // namespace
}  // namespace tw::ctc

PYBIND11_MODULE(TW_MODULE, module) {
  const pybind11::call_guard<pybind11::gil_scoped_release> without_gil;
  tw::define_probes(module);
  module.def("scan", &tw::ctc::scan_batch);
  module.def("forward_bytes", &tw::ctc::forward_bytes);
  module.def("forward", &tw::ctc::forward, without_gil);
  module.def("backward", &tw::ctc::backward, without_gil);
  module.def("align_bytes", &tw::ctc::align_bytes);
  module.def("align", &tw::ctc::align, without_gil);
}
