"""Conversions, checksums and type tests of `core` and `types`, beside torchwrench's."""

import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torchwrench

from tensorwrench import core, types

from .harness import Options, Table, race

_CHECKS = 1000  # Calls too short to time one by one are timed in a loop.


def run(options: Options) -> Iterator[Table]:
    """Yield one table. Everything here runs on the CPU, whatever the device."""
    table = Table("Conversions, checksums and type tests", "torchwrench")
    scale = 100 if options.quick else 1
    rng = random.Random(0)

    def add(workload: str, ours: Callable[[], Any], peer: Callable[[], Any], target: float = 1, calls: int = 1) -> None:
        if ours() != peer():
            raise AssertionError(f"{workload}: the results differ")
        times = race({"ours": ours, "peer": peer}, options, rounds=3)
        table.add(workload, times["ours"] / calls, times["peer"] / calls, target)

    def add_function(name: str, workload: str, *args: Any, target: float = 1) -> None:
        ours, peer = getattr(core, name, None) or getattr(types, name), getattr(torchwrench, name)
        add(f"`{name}`, {workload}", lambda: ours(*args), lambda: peer(*args), target)

    records = [
        {
            "id": i,
            "text": f"utterance {i}",
            "score": np.float32(rng.random()),
            "span": (i, i + 1.5),
            "labels": [rng.randrange(527) for _ in range(5)],
            "tokens": torch.arange(10),
        }
        for i in range(2000 // scale)
    ]
    tokens = [[rng.randrange(5000) for _ in range(rng.randint(20, 200))] for _ in range(256 // scale)]
    large = torch.rand(2**24 // scale, generator=torch.Generator().manual_seed(0))
    model = torch.nn.TransformerEncoderLayer(64, 4, 128)

    add_function("as_builtin", f"{len(records):,} records", records, target=30)
    add_function("checksum_any", f"{len(tokens)} token lists", tokens)
    add_function("checksum_any", f"{large.nbytes / 2**20:.3g} MiB tensor", large)
    add_function("checksum_any", "a small model", model)
    add_function("get_shape", f"{len(tokens)} lists of 20 tokens", [row[:20] for row in tokens])
    add_function("isinstance_generic", f"{len(tokens)} token lists", tokens, list[list[int]])

    def check_often(x: object, cls: type) -> Callable[[], list[bool]]:
        return lambda: [isinstance(x, cls) for _ in range(_CHECKS)]

    matrix = torch.zeros(2, 3)
    for name in ("FloatTensor2D", "IntegralTensor"):
        ours, peer = (check_often(matrix, getattr(module, name)) for module in (types, torchwrench))
        add(f"`isinstance(x, {name})`", ours, peer, target=2, calls=_CHECKS)
    yield table
