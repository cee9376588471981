"""The transducer losses beside the cost of moving their bytes, and `joint_loss` beside our loss of stored logits."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tensorwrench.transducer import backend, joint_loss, rnnt_loss, tdt_loss

from .harness import Options, Table, race

DURATIONS = (0, 1, 2, 3, 4)
Results = Sequence[Tensor]


def with_gradients(loss: Callable[..., Tensor], *tensors: Tensor) -> Results:
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    value = loss(*leaves)
    return value.detach(), *torch.autograd.grad(value, leaves)


def assert_agree(ours: Results, theirs: Results) -> None:
    """The peers sum logarithms in float32, which leaves their gradients about three digits."""
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine - other).norm() < 5e-3 * other.norm()


@dataclass(frozen=True)
class Logits:
    """Random logits with no padding, whose last class is the blank. The integers are int32, as torchaudio needs."""

    tokens: Tensor
    steps: Tensor
    transcripts: tuple[Tensor, Tensor, Tensor]

    @classmethod
    def of_each_size(cls, options: Options) -> Iterator["Logits"]:
        for rows, frames, labels, classes in (
            [(2, 6, 3, 9)] if options.quick else [(8, 150, 40, 500), (4, 150, 20, 5000)]
        ):
            tokens = torch.randn(rows, frames, labels + 1, classes, device=options.device)
            steps = torch.randn(rows, frames, labels + 1, len(DURATIONS), device=options.device)
            integers = (
                torch.randint(classes - 1, (rows, labels)),
                torch.full((rows,), frames),
                torch.full((rows,), labels),
            )
            targets, logit_lengths, target_lengths = (tensor.to(options.device, torch.int32) for tensor in integers)
            yield cls(tokens, steps, (targets, logit_lengths, target_lengths))

    def __str__(self) -> str:
        rows, frames, columns, classes = self.tokens.shape
        return f"N={rows} T={frames} U={columns - 1} V={classes}"

    def rnnt(self, loss: Callable[..., Tensor] = rnnt_loss) -> Results:
        return with_gradients(lambda tokens: loss(tokens, *self.transcripts), self.tokens)

    def tdt(self, loss: Callable[..., Tensor] = tdt_loss) -> Results:
        rest = (*self.transcripts, self.tokens.shape[3] - 1, list(DURATIONS))
        return with_gradients(lambda tokens, steps: loss(tokens, steps, *rest), self.tokens, self.steps)

    def move_bytes(self, gradient: Tensor | None = None) -> Tensor:
        """What any loss must do: read the logits in each pass, and write a gradient."""
        self.tokens.sum()
        return torch.neg(self.tokens, out=gradient)


@dataclass(frozen=True)
class Joint:
    """The inputs of a TDT's joint network, whose last token is the blank."""

    tensors: Sequence[Tensor]  # encoded, predicted, weight and bias
    transcripts: Sequence[Tensor]

    @classmethod
    def random(cls, classes: int, options: Options) -> "Joint":
        """The lengths are those of four sentences under Parakeet, and the layer is as `nn.Linear` starts."""
        frames, labels, width = ([6, 5], [2, 3], 8) if options.quick else ([188, 158, 167, 114], [50, 62, 69, 43], 640)
        rows, layer = len(frames), torch.nn.Linear(width, classes + len(DURATIONS))
        tensors = torch.randn(rows, max(frames), width), torch.randn(rows, max(labels) + 1, width), *layer.parameters()
        transcripts = torch.randint(classes - 1, (rows, max(labels))), torch.tensor(frames), torch.tensor(labels)
        return cls(*([tensor.detach().to(options.device) for tensor in part] for part in (tensors, transcripts)))

    def fused(self) -> Results:
        loss = functools.partial(joint_loss, durations=DURATIONS, reduction="sum")
        return with_gradients(lambda *tensors: loss(*tensors, *self.transcripts), *self.tensors)

    def unfused(self, loss: Callable[..., Tensor] = tdt_loss) -> Results:
        """Two rows at a time, with the batch's padding, so that 5 GB are enough."""
        leaves = encoded, predicted, weight, bias = [tensor.detach().requires_grad_() for tensor in self.tensors]
        classes = len(weight) - len(DURATIONS)

        def step(rows: slice) -> Tensor:
            logits = torch.nn.functional.linear((encoded[rows, :, None] + predicted[rows, None]).relu(), weight, bias)
            rest = (*(tensor[rows] for tensor in self.transcripts), classes - 1, list(DURATIONS))
            value = loss(*logits.split([classes, len(DURATIONS)], 3), *rest, reduction="sum")
            del logits
            value.backward()
            return value.detach()

        total = torch.stack([step(slice(start, start + 2)) for start in range(0, len(encoded), 2)]).sum()
        return [total, *(leaf.grad for leaf in leaves if leaf.grad is not None)]


def run(options: Options) -> Iterator[Table]:
    assert backend(options.device) != "pytorch", f"no kernel serves {options.device}"
    fresh = Table("From logits, beside moving the bytes into new memory", "Moving")
    reused = Table("From logits, beside moving the bytes into reused memory", "Moving")
    for logits in Logits.of_each_size(options):
        into_reused = functools.partial(logits.move_bytes, torch.zeros_like(logits.tokens))
        seconds = race(
            {"rnnt_loss": logits.rnnt, "tdt_loss": logits.tdt, "fresh": logits.move_bytes, "reused": into_reused},
            options,
        )
        for name in ("rnnt_loss", "tdt_loss"):
            fresh.add(f"`{name}`, {logits}", seconds[name], seconds["fresh"], 1 / 1.2)
            reused.add(f"`{name}`, {logits}", seconds[name], seconds["reused"])
    yield from (fresh, reused)

    table = Table("joint_loss with random weights, beside our loss of stored logits", "Stored")
    for classes in [9] if options.quick else [32, 1025]:
        joint = Joint.random(classes, options)
        assert_agree(joint.fused(), joint.unfused())
        seconds = race({"ours": joint.fused, "peer": joint.unfused}, options, rounds=3, warm_up=False)
        table.add(f"V={classes}", seconds["ours"], seconds["peer"])
    yield table
