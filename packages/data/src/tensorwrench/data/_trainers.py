"""Find out what draws batches from a sampler.

Loaders read ahead of the training loop, accelerate shares batches between ranks, and Lightning starts a loader before
it names the epoch. None of them tells the sampler, so it looks at its callers. Their names are all in this file.
"""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

_ACCELERATE, _TORCHDATA = "accelerate.data_loader", "torchdata.stateful_dataloader.stateful_dataloader"
_LOADERS = ("torch.utils.data.dataloader", _TORCHDATA)
_EPOCH_COUNTERS = ("DataLoaderShard.__iter__", "DataLoaderDispatcher.__iter__", "_FabricDataLoader.__iter__")


@dataclass
class Consumer:
    """What stands between the sampler and the training loop."""

    # The attributes of a loader's iterator that has workers. Holding the iterator itself would keep them running.
    workers: Mapping[str, Any] | None = None
    prepared: Any = None  # A loader from accelerate, which stays one batch ahead.
    shares: int = 0  # If accelerate shares the batches out, between how many ranks.
    wrapper: str | None = None  # Any other class that draws the batches, and may share them out.
    epoch: int | None = None  # The epoch that Lightning is about to name.

    def read_ahead(self) -> int:
        """Return how many batches were drawn that the training loop has yet to get, on all ranks that share them."""
        ahead = 0 if self.workers is None else self.workers["_send_idx"] - self.workers["_rcvd_idx"]
        ahead += self.prepared is not None and not self.prepared.end_of_dataloader
        return ahead * max(self.shares, 1)

    def keeps_order(self) -> bool:
        return self.workers is None or self.workers.get("_in_order", True)


def find_consumer() -> Consumer:
    consumer = Consumer()
    for depth, frame in enumerate(_callers()):
        module, (owner, _, method) = frame.f_globals.get("__name__"), frame.f_code.co_qualname.rpartition(".")
        if module in _LOADERS:
            if method == "_next_index" and "_send_idx" in (attributes := vars(frame.f_locals["self"])):
                consumer.workers = attributes
        elif (module, owner) == (_ACCELERATE, "BatchSamplerShard"):
            consumer.shares = frame.f_locals["self"].num_processes
        elif (module, owner) == (_ACCELERATE, "DataLoaderShard"):
            consumer.prepared = frame.f_locals["self"]
        elif (owner, method) == ("_FitLoop", "setup_data"):
            loop = frame.f_locals["self"]  # After a checkpoint from an epoch's last batch, it goes on to the next.
            epochs = loop.epoch_progress.current
            consumer.epoch = epochs.started if loop.trainer.is_last_batch else epochs.processed
        elif (module, owner) == (_ACCELERATE, "DataLoaderDispatcher") or (depth == 0 and owner.isidentifier()):
            consumer.wrapper = owner
    return consumer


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
