"""The sampler under the real accelerate, Lightning, transformers and torchdata. Each run must equal a plain loop."""

import copy
import itertools
import json
import os

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.utils.data import DataLoader

from tensorwrench.data import LengthBucketSampler, use_batch_sampler

accelerate = pytest.importorskip("accelerate")
transformers = pytest.importorskip("transformers")
lightning = pytest.importorskip("lightning")
StatefulDataLoader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader

LENGTHS = [20 + i * 37 % 180 for i in range(66)]
STEPS = 9  # On one rank. Two ranks need a tenth batch.


def make(loader=DataLoader, workers=0, **options):
    sampler = LengthBucketSampler(LENGTHS, max_frames=1000, **options)
    return sampler, loader(range(len(LENGTHS)), batch_sampler=sampler, num_workers=workers, collate_fn=list)


def plain(*epochs, rank=0, world_size=1):
    sampler, batches = make(rank=rank, world_size=world_size)[0], []
    for epoch in epochs:
        sampler.set_epoch(epoch)
        batches += sampler
    return batches


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


@pytest.mark.parametrize("workers", [0, 1])
def test_stateful_loader_resumes_from_anywhere(workers):
    sampler, loader = make(StatefulDataLoader, workers)
    sampler.set_epoch(1)
    states, own = zip(*[(copy.deepcopy(loader.state_dict()), sampler.state_dict()) for _ in loader], strict=True)
    assert [state["position"] for state in own] == list(range(1, STEPS + 1))
    for state, epochs, expected in [
        (states[2], [1, 2], plain(1, 2)[3:]),
        (states[2], [None], plain(1)[3:]),
        (states[-1], [1, 2], plain(2)),
        (states[-1], [2], plain(2)),
        (loader.state_dict(), [2, 3], plain(2, 3)),
        (loader.state_dict(), [None], plain(2)),
        (states[2], [None, None], plain(1, 2)[3:]),
        (states[-1], [None, None], plain(2)),
    ]:
        (sampler, loader), seen = make(StatefulDataLoader, workers), []
        loader.load_state_dict(state)
        for epoch in epochs:
            if epoch is not None:
                sampler.set_epoch(epoch)
            seen += loader
        assert seen == expected


def join_group(rank, world_size, folder):
    if world_size > 1:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
        os.environ.update(WORLD_SIZE=str(world_size), LOCAL_WORLD_SIZE=str(world_size))
        os.environ["MASTER_ADDR"] = "127.0.0.1"
        dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=world_size)


def under_accelerate(rank, world_size, folder):
    join_group(rank, world_size, folder)
    accelerator, place = accelerate.Accelerator(cpu=True), {"rank": rank, "world_size": world_size}
    steps = len(plain(0, **place))

    def prepared(workers=0, **options):
        sampler, loader = make(workers=workers, **options)
        return sampler, accelerator.prepare(loader)

    for workers in (0, 1):
        sampler, loader = prepared(workers)
        assert len(loader) == steps
        seen, states = zip(*[(batch, sampler.state_dict()) for _ in range(2) for batch in loader], strict=True)
        assert list(seen) == plain(0, 1, **place)
        for done in (steps + 2, 2 * steps - 1, 2 * steps):
            sampler, loader = prepared(workers)
            sampler.load_state_dict(states[done - 1])
            assert [*loader, *loader] == plain(0, 1, 2, **place)[done:]

    sampler, loader = prepared(**place)
    sampler.set_epoch(3)
    assert list(accelerator.skip_first_batches(loader, 2)) == plain(3, **place)[2:]
    loader.set_epoch(5)
    assert [*loader, *loader] == plain(5, 6, **place)
    assert list(make()[1]) == plain(0, **place)  # Not prepared, so the sampler does the sharing.

    (saved, first), (loaded, second) = prepared(), prepared()
    seen = [*first, *itertools.islice(first, 2)]
    accelerate.checkpointing.save_custom_state(saved, folder)
    accelerator.wait_for_everyone()
    accelerate.checkpointing.load_custom_state(loaded, folder)
    assert [*seen, *second, *second] == plain(0, 1, 2, **place)

    if world_size > 1:
        dispatched = accelerate.data_loader.prepare_data_loader(make()[1], dispatch_batches=True, put_on_device=True)
        with pytest.raises(ValueError, match="DataLoaderDispatcher"):
            list(dispatched)

    accelerator.dataloader_config.use_stateful_dataloader = True
    (_, first), (_, second) = prepared(), prepared()
    for loader in (first, second):
        loader.set_epoch(4)
    seen = list(itertools.islice(first, 3))
    second.load_state_dict(first.state_dict())
    assert [*seen, *second, *second] == plain(4, 5, **place)


@pytest.mark.parametrize("world_size", [1, 2])
def test_accelerate(world_size, tmp_path):
    torch.multiprocessing.start_processes(under_accelerate, (world_size, tmp_path), world_size, start_method="fork")


def tensor_parallel(rank, world_size, folder):
    join_group(rank, world_size, folder)
    accelerate.PartialState(cpu=True)
    mesh = init_device_mesh("cpu", (world_size // 2, 2), mesh_dim_names=("dp_replicate", "tp"))
    place = {"rank": rank // 2, "world_size": world_size // 2}
    (first, loader), (second, resumed) = make(), make()
    loader, resumed = (accelerate.data_loader.prepare_data_loader(x, torch_device_mesh=mesh) for x in (loader, resumed))
    assert len(loader) == len(plain(0, **place))
    seen = [*loader, *itertools.islice(loader, 2)]
    second.load_state_dict(first.state_dict())
    assert [*seen, *resumed, *resumed] == plain(0, 1, 2, **place)


@pytest.mark.parametrize("world_size", [2, 4])
def test_a_tensor_parallel_group_shares_its_batches(world_size, tmp_path):
    torch.multiprocessing.start_processes(tensor_parallel, (world_size, tmp_path), world_size, start_method="fork")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

    def forward(self, items):
        self.seen.append(items.tolist())
        return {"loss": self.weight * 1}


def make_trainer(model, arguments, items=66):
    return transformers.Trainer(model, arguments, lambda items: {"items": torch.tensor(items)}, range(items))


def under_transformers(rank, world_size, folder):
    join_group(rank, world_size, folder)
    whole = plain(0, 1, 2, rank=rank, world_size=world_size)
    steps = len(whole) // 3
    for done, workers in [(0, 0), (2, 0), (steps, 0), (steps + 2, 1), (2 * steps - 1, 0)]:
        options = {"save_steps": 1, "save_strategy": "no" if done else "steps", "dataloader_num_workers": workers}
        arguments = transformers.TrainingArguments(folder, use_cpu=True, num_train_epochs=3, optim="sgd", **options)
        model = Model()
        trainer = make_trainer(model, arguments)
        use_batch_sampler(trainer, make()[0])
        trainer.train(resume_from_checkpoint=f"{folder}/checkpoint-{done}" if done else None)
        assert model.seen == whole[done:], done


@pytest.mark.parametrize("world_size", [1, 2])
def test_transformers_resumes_in_mid_epoch(world_size, tmp_path):
    torch.multiprocessing.start_processes(under_transformers, (world_size, tmp_path), world_size, start_method="fork")


@pytest.mark.parametrize(
    ("items", "placement", "options", "message"),
    [
        (67, {}, {}, "66 lengths, but train_dataset has 67"),
        (66, {"rank": 0, "world_size": 2}, {}, "no rank or world_size"),
        (66, {}, {"auto_find_batch_size": True}, "auto_find_batch_size"),
    ],
)
def test_a_sampler_that_does_not_fit_the_trainer_is_refused(items, placement, options, message, tmp_path):
    def check(_):
        trainer = make_trainer(Model(), transformers.TrainingArguments(tmp_path, use_cpu=True, **options), items)
        with pytest.raises(ValueError, match=message):
            use_batch_sampler(trainer, make(**placement)[0])

    torch.multiprocessing.start_processes(check, start_method="fork")  # accelerate keeps its state for the process.


class Recorder(lightning.LightningModule):
    def __init__(self, folder):
        super().__init__()
        self.weight, self.folder, self.seen = torch.nn.Parameter(torch.ones(())), folder, []

    def training_step(self, batch, index):
        self.seen.append(batch)
        return self.weight * 1

    def on_train_end(self):
        (self.folder / f"{self.global_rank}.json").write_text(json.dumps(self.seen))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(loader, folder, ranks, resume=None, strategy="ddp_fork"):
    """Train up to three epochs, and return each rank's batches. A first run leaves checkpoints."""
    saver = lightning.pytorch.callbacks.ModelCheckpoint
    savers = [saver(folder, "{step}", every_n_train_steps=1, save_top_k=-1), saver(folder, "{epoch}", save_top_k=-1)]
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=ranks,
        strategy=strategy if ranks > 1 else "auto",
        use_distributed_sampler=False,
        max_epochs=3,
        callbacks=None if resume else savers,
        enable_checkpointing=not resume,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Recorder(folder), loader, ckpt_path=resume and folder / f"{resume}.ckpt")
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks)]


@pytest.mark.parametrize(
    ("loader", "workers", "ranks"),
    [(DataLoader, 0, 2), (DataLoader, 1, 1), (StatefulDataLoader, 0, 1), (StatefulDataLoader, 1, 2)],
)
def test_lightning(loader, workers, ranks, tmp_path):
    whole = [plain(0, 1, 2, rank=rank, world_size=ranks) for rank in range(ranks)]
    assert fit(make(loader, workers)[1], tmp_path, ranks) == whole
    steps = len(whole[0]) // 3
    resumes = {"epoch=1": 2 * steps, f"step={2 * steps}": 2 * steps, f"step={steps + 2}": steps + 2}
    for name, done in resumes.items():
        assert fit(make(loader, workers)[1], tmp_path, ranks, name) == [batches[done:] for batches in whole], name


class OneGroup(lightning.pytorch.strategies.DDPStrategy):
    distributed_sampler_kwargs = property(lambda _: {"num_replicas": 1, "rank": 0})  # As with tensor parallelism.


def test_lightnings_strategy_places_the_ranks(tmp_path):
    assert fit(make()[1], tmp_path, 2, strategy=OneGroup(start_method="fork")) == [plain(0, 1, 2)] * 2


def test_fabric_counts_on_from_a_chosen_epoch():
    sampler, loader = make()
    loader = lightning.Fabric(accelerator="cpu").setup_dataloaders(loader, use_distributed_sampler=False)
    sampler.set_epoch(3)
    assert [*loader, *loader] == plain(3, 4)
