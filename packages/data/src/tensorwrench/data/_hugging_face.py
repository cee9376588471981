"""Hand a batch sampler to transformers' Trainer, which has no argument for one."""

import functools
from collections.abc import Iterable
from typing import Any

from torch.utils.data import DataLoader

from ..core._optional import require
from .bucketing import LengthBucketSampler

# Each is `dataloader_NAME` in TrainingArguments. Older releases of transformers lack the last two.
_OPTIONS = ("num_workers", "pin_memory", "persistent_workers", "prefetch_factor", "multiprocessing_context", "in_order")


def use_batch_sampler(trainer: Any, batch_sampler: Iterable[list[int]]) -> None:
    """Make a transformers `Trainer` take its training batches from `batch_sampler`.

    The sampler alone sizes the batches, so `per_device_train_batch_size` and `dataloader_drop_last` have no effect.
    The other `dataloader_` arguments apply, and so does `resume_from_checkpoint`. The trainer's collator receives whole
    items, whatever `remove_unused_columns` says. Evaluation, and every other trainer, stay as they were.

    Args:
        trainer: a `Trainer`, or an instance of any subclass, that has a `train_dataset`.
        batch_sampler: yields lists of indices into that dataset. Give a `LengthBucketSampler` no `rank` or
            `world_size`: it takes them from the trainer.
    """
    if not isinstance(trainer, require("transformers", "use_batch_sampler").Trainer):
        raise TypeError(f"trainer must be a transformers Trainer, got {type(trainer).__name__}")
    if trainer.train_dataset is None:
        raise ValueError("trainer has no train_dataset for batch_sampler to index")
    if trainer.args.auto_find_batch_size:
        raise ValueError("auto_find_batch_size cannot shrink batch_sampler's batches; turn it off and size them there")
    if isinstance(batch_sampler, LengthBucketSampler):
        lengths, items = len(batch_sampler._lengths), len(trainer.train_dataset)
        if lengths != items:
            raise ValueError(f"batch_sampler was given {lengths} lengths, but train_dataset has {items} items")
        if (batch_sampler._given_world_size or 1) > 1:
            raise ValueError("batch_sampler must have no rank or world_size, since Trainer shares the batches itself")
    trainer.get_train_dataloader = functools.partial(_make_loader, trainer, batch_sampler)


def _make_loader(trainer: Any, batch_sampler: Iterable[list[int]]) -> DataLoader[Any]:
    args = trainer.args
    options = {name: getattr(args, f"dataloader_{name}") for name in _OPTIONS if hasattr(args, f"dataloader_{name}")}
    seed_worker = require("transformers", "use_batch_sampler").trainer_utils.seed_worker
    loader = DataLoader(
        trainer.train_dataset,
        batch_sampler=batch_sampler,
        collate_fn=trainer.data_collator,
        worker_init_fn=functools.partial(seed_worker, num_workers=options["num_workers"], rank=args.process_index),
        **options,
    )
    return trainer.accelerator.prepare(loader)
