"""Find out what draws batches from a sampler.

Loaders read ahead of the training loop, accelerate shares batches between ranks, and Lightning starts a loader before
it names the epoch. None of them tells the sampler, so it looks at its callers. Their names are all in this file.
"""

import inspect
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

_ACCELERATE, _TORCHDATA = "accelerate.data_loader", "torchdata.stateful_dataloader.stateful_dataloader"
_LOADERS = ("torch.utils.data.dataloader", _TORCHDATA)
_EPOCH_COUNTERS = ("DataLoaderShard.__iter__", "DataLoaderDispatcher.__iter__", "_FabricDataLoader.__iter__")
_LIGHTNING_LOOPS = ("_FitLoop", "_EvaluationLoop", "_PredictionLoop")


@dataclass
class Consumer:
    """What stands between the sampler and the training loop."""

    # The attributes of a loader's iterator that has workers. Holding the iterator itself would keep them running.
    workers: Mapping[str, Any] | None = None
    prepared: Any = None  # A loader from accelerate, which stays one batch ahead.
    iteration: int = 0  # That loader's count of epochs, which it raises after the last batch.
    shares: int = 0  # If accelerate shares the batches out, between how many ranks.
    placement: tuple[int, int] | None = None  # The trainer's data-parallel rank and world size.
    epoch: int | None = None  # The epoch that Lightning is about to name.
    position: int = 0  # How many batches of that epoch Lightning's checkpoint had used.
    hides_set_epoch: bool = False  # With `skip_first_batches` on several ranks, accelerate does not pass the call on.

    def read_ahead(self) -> int:
        """Return how many batches were drawn that the training loop has yet to get, on all ranks that share them."""
        ahead = 0 if self.workers is None else self.workers["_send_idx"] - self.workers["_rcvd_idx"]
        if self.prepared is not None and self.prepared.iteration == self.iteration:
            ahead += not self.prepared.end_of_dataloader
        return ahead * max(self.shares, 1)

    def keeps_order(self) -> bool:
        return self.workers is None or self.workers.get("_in_order", True)


def find_consumer() -> Consumer:
    consumer = Consumer()
    for frame in _callers():
        module, (owner, _, method) = frame.f_globals.get("__name__"), frame.f_code.co_qualname.rpartition(".")
        if module in _LOADERS:
            if method == "_next_index" and "_send_idx" in (attributes := vars(frame.f_locals["self"])):
                consumer.workers = attributes
        elif module == _ACCELERATE and "self" in frame.f_locals:
            _note_accelerate(consumer, frame.f_locals["self"], method)
        elif owner in _LIGHTNING_LOOPS and "self" in frame.f_locals:
            loop = frame.f_locals["self"]
            if ranks := loop.trainer.distributed_sampler_kwargs:
                consumer.placement = consumer.placement or (ranks["rank"], ranks["num_replicas"])
            if (owner, method) == ("_FitLoop", "setup_data"):
                epochs = loop.epoch_progress.current  # After a checkpoint from an epoch's last batch, it goes on.
                consumer.epoch = epochs.started if loop.trainer.is_last_batch else epochs.processed
                if loop.restarting and consumer.epoch < epochs.started:
                    consumer.position = loop.epoch_loop.batch_progress.current.ready
    return consumer


def _note_accelerate(consumer: Consumer, caller: Any, method: str) -> None:
    kind = type(caller).__name__
    if kind == "BatchSamplerShard":
        consumer.shares, consumer.placement = caller.num_processes, (caller.process_index, caller.num_processes)
    elif kind == "SkipBatchSampler":
        consumer.hides_set_epoch = consumer.shares > 0
    elif kind == "DataLoaderShard":
        consumer.placement = consumer.placement or (0, 1)  # Without a shard, all ranks form one model-parallel group.
        if method == "__iter__":
            consumer.prepared, consumer.iteration = caller, caller.iteration


def find_wrapper() -> str | None:
    """Return the name of an unknown method or generator that asks for the batches, and so may share them out."""
    inside_loader = True
    frames = (frame for frame in _callers() if not str(frame.f_globals.get("__name__")).startswith("tqdm."))
    for depth, frame in enumerate(frames):
        code = frame.f_code
        is_method = code.co_qualname.rpartition(".")[0].rpartition(".")[2].isidentifier()
        is_generator = code.co_flags & inspect.CO_GENERATOR and code.co_name != "<genexpr>"
        if code.co_qualname == "DataLoaderDispatcher.__iter__":
            return code.co_qualname
        if frame.f_globals.get("__name__") in (*_LOADERS, _ACCELERATE):
            inside_loader = False
        elif inside_loader and (code.co_name == "__iter__" or (depth == 0 and (is_method or is_generator))):
            return code.co_qualname
    return None


def called_by_stateful_loader() -> bool:
    """Tell whether torchdata's StatefulDataLoader is saving or restoring the sampler."""
    return any(frame.f_globals.get("__name__") == _TORCHDATA for frame in _callers())


def called_by_epoch_counter() -> bool:
    """Tell whether a loader is passing on its own count of epochs, which starts from 0 even in a resumed run."""
    return any(frame.f_code.co_qualname in _EPOCH_COUNTERS for frame in _callers())


def _callers() -> Iterator[FrameType]:
    """Yield the frames outside this package, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not str(frame.f_globals.get("__name__")).startswith(f"{__package__}."):
            yield frame
        frame = frame.f_back
