"""Read a module's machine code, and hold against it the launches that its emulated twin would make on each card."""

import functools
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .backends import EmulatedModule


class Card(NamedTuple):
    code: int  # The machine code that it runs.
    shared_kib: int  # For one block.
    multiprocessors: int


CARDS = {
    "T4": Card(75, 64, 40),
    "A100": Card(80, 163, 108),
    "RTX 4090": Card(86, 99, 128),
    "H100": Card(90, 227, 132),
    "B200": Card(100, 227, 148),
    "RTX 5090": Card(120, 99, 170),
}
REGISTERS = 65536  # For one block, on each of them.


class Resources(NamedTuple):
    registers: int
    stack: int  # Spills, and arrays that did not stay in registers.
    static_shared: int
    most_threads: int


def _output(variable: str, program: str, *arguments: str | Path, given: str = "") -> str:
    command = [Path(os.environ[variable], "bin", program), *arguments]
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def _binutils(program: str, *arguments: str | Path, given: str = "") -> str:
    return _output("CC_TOOLCHAIN", f"x86_64-conda-linux-gnu-{program}", *arguments, given=given)


@functools.cache
def resources(module: str) -> dict[int, dict[str, Resources]]:
    """By architecture and kernel. A kernel that is missing from the PTX is a KeyError."""
    bounds = {}
    for entry in _output("CUDA_TOOLKIT", "cuobjdump", "--dump-ptx", module).split(".entry ")[1:]:
        bound = re.search(r"\.maxntid (\d+)", entry.partition("{")[0])
        bounds[entry.partition("(")[0]] = int(bound[1]) if bound else 1024
    names = dict(zip(bounds, _binutils("c++filt", given="\n".join(bounds)).splitlines(), strict=True))
    found: dict[int, dict[str, Resources]] = {}
    for part in _output("CUDA_TOOLKIT", "cuobjdump", "--dump-resource-usage", module).split("arch = sm_")[1:]:
        code = int(part.split()[0])
        for symbol, *numbers in re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+) LOCAL:(\d+)", part):
            registers, stack, shared, local = map(int, numbers)
            reserved = 1024 if code >= 90 and shared else 0  # From sm_90 on, the figure includes the driver's part.
            usage = Resources(registers, stack + local, shared - reserved, bounds[symbol])
            found.setdefault(code, {})[names[symbol]] = usage
    return found


@functools.cache
def _functions(module: str) -> dict[int, str]:
    lines = _binutils("nm", "--demangle", "--defined-only", module).splitlines()
    return {int(address, 16): name for address, _, name in (line.split(maxsplit=2) for line in lines)}


class Launch(NamedTuple):
    kernel: str
    resident: int  # How many of its blocks one multiprocessor holds at once. With 0, the launch would fail.


def launches(module: str, emulated: EmulatedModule, card: Card, call: Callable[[], object]) -> Iterator[Launch]:
    """What `call` would launch on `card`. Nothing is run."""
    emulated.configure(card.multiprocessors, card.shared_kib * 1024, card.code)
    for address, threads, dynamic in emulated.launches_of(call):
        name = _functions(emulated.path)[address]
        usage = resources(module)[card.code][name]
        # Registers are handed out to whole warps, eight to a thread at a time.
        registers = -(-usage.registers // 8) * 8 * -(-threads // 32) * 32
        by_shared = (card.shared_kib + 1) * 1024 // (dynamic + usage.static_shared + 1024)
        yield Launch(name, min(REGISTERS // registers, by_shared) if threads <= usage.most_threads else 0)
