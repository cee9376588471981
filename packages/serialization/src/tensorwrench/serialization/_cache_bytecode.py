"""Read from bytecode what a function imports, which names escape from it, and which it writes to."""

import dis
import functools
from types import CodeType
from typing import NamedTuple

_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_MUTATORS = {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "put", "remove"}
_MUTATORS |= {"set", "setdefault", "update", "write"}


class NameUsage(NamedTuple):
    """What some code does with names. They are bare, so one stands for every variable or attribute that has it."""

    imports: tuple[tuple[str, int, tuple[str, ...]], ...]  # The module, level and fromlist of each.
    escaping: frozenset[str]  # Used otherwise than by `name.attribute`, as in `getattr(name, ...)`.
    written: frozenset[str]  # Assigned to, or changed as in `name[key] = value` and `name.append(value)`.


@functools.lru_cache(maxsize=1024)
def scan_bytecode(code: CodeType) -> NameUsage:
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    imports, written = [], set()
    escaping: set[str] = set()
    aliases = {}  # Each local name that an import binds, and the name that was imported.
    last_loaded = {}  # The end of `a.b.c`, by where that expression starts in the source.
    for index, instruction in enumerate(instructions[:-1]):
        kind, name = instruction.opname, instruction.argval
        previous, following = instructions[index - 1], instructions[index + 1]
        start = instruction.positions and instruction.positions[::2]
        if kind == "IMPORT_NAME":
            imports.append((name, instructions[index - 2].argval, previous.argval or ()))
        if kind in ("IMPORT_NAME", "IMPORT_FROM") and following.opname.startswith("STORE_"):
            aliases[_names_in(following)[0]] = name.partition(".")[0]
        if kind in _LOADS or "LOAD_FAST" in kind:
            names = _names_in(instruction)
            escaping.update(names[:-1] if following.opname in _ATTRIBUTE_LOADS | {"STORE_ATTR"} else names)
        if kind in _LOADS:
            if kind in _ATTRIBUTE_LOADS and name in _MUTATORS and previous.opname in _LOADS:
                written.add(previous.argval)
            elif previous.opname == "LOAD_GLOBAL" and previous.argval == "next":
                written.add(name)
            last_loaded[start] = name
        elif kind in ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE") and start in last_loaded:
            written.add(last_loaded[start])
        elif (
            kind == "STORE_GLOBAL"
            or (kind == "STORE_DEREF" and name in code.co_freevars)
            or (kind == "STORE_ATTR" and code.co_name not in ("__init__", "__post_init__"))
        ):
            written.add(name)
    for inner in (scan_bytecode(constant) for constant in code.co_consts if isinstance(constant, CodeType)):
        imports += inner.imports
        escaping |= inner.escaping
        written |= inner.written
    escaping |= {imported for alias, imported in aliases.items() if alias in escaping}
    return NameUsage(tuple(imports), frozenset(escaping), frozenset(written))


def _names_in(instruction: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13 on, one instruction may name two local variables."""
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
