"""Read from bytecode how a function reaches things: what it imports, hands on, looks up by name and changes."""

import dis
import functools
from types import CodeType
from typing import NamedTuple

_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_MUTATORS = {"add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "put", "remove"}
_MUTATORS |= {"set", "setdefault", "update", "write"}


class Reach(NamedTuple):
    """What some code does with names. They are bare, so one stands for every variable or attribute that has it."""

    imports: tuple[
        tuple[str, int, tuple[str, ...]], ...
    ]  # The module, the number of dots, and the names after `import`.
    handed_on: frozenset[str]  # Used otherwise than by `name.attribute`, as in `getattr(name, ...)`.
    written: frozenset[str]  # Assigned to, or changed as in `name[key] = value` and `name.append(value)`.


@functools.lru_cache(maxsize=1024)
def reach_of(code: CodeType) -> Reach:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    imports, written = [], set()
    handed_on: set[str] = set()
    aliases = {}  # Each local name that an import binds, and the name that was imported.
    last_loaded = {}  # The end of `a.b.c`, by where that expression starts in the source.
    for index, step in enumerate(steps[:-1]):
        kind, name, previous, following = step.opname, step.argval, steps[index - 1], steps[index + 1]
        start = step.positions and step.positions[::2]
        if kind == "IMPORT_NAME":
            imports.append((name, steps[index - 2].argval, previous.argval or ()))
        if kind in ("IMPORT_NAME", "IMPORT_FROM") and following.opname.startswith("STORE_"):
            aliases[_names_in(following)[0]] = name.partition(".")[0]
        if kind in _LOADS or "LOAD_FAST" in kind:
            names = _names_in(step)
            handed_on.update(names[:-1] if following.opname in _ATTRIBUTE_LOADS | {"STORE_ATTR"} else names)
        if kind in _LOADS:
            if kind in _ATTRIBUTE_LOADS and name in _MUTATORS and previous.opname in _LOADS:
                written.add(previous.argval)
            elif previous.opname == "LOAD_GLOBAL" and previous.argval == "next":
                written.add(name)
            last_loaded[start] = name
        elif kind in ("STORE_SUBSCR", "DELETE_SUBSCR") and start in last_loaded:
            written.add(last_loaded[start])
        elif (
            kind == "STORE_GLOBAL"
            or (kind == "STORE_DEREF" and name in code.co_freevars)
            or (kind == "STORE_ATTR" and code.co_name not in ("__init__", "__post_init__"))
        ):
            written.add(name)
    for inner in (reach_of(constant) for constant in code.co_consts if isinstance(constant, CodeType)):
        imports += inner.imports
        handed_on |= inner.handed_on
        written |= inner.written
    handed_on |= {imported for alias, imported in aliases.items() if alias in handed_on}
    return Reach(tuple(imports), frozenset(handed_on), frozenset(written))


def _names_in(step: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13 on, one instruction may name two local variables."""
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)
