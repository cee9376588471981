"""Store an irregular value as a JSON outline followed by the regular blocks inside it. No pickle is involved."""

import ast
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .records import Form, Record, decode, flatten, rebuild


def encode_tree(value: Any) -> Record:
    blocks = bytearray()

    def place(data: Any) -> list[int]:
        start = len(blocks)
        blocks.extend(memoryview(data))
        return [start, len(blocks)]

    def outline(node: Any) -> dict[str, Any]:
        if record := flatten(node):
            return {"form": record.form.to_json(), "shape": record.shape, "at": place(record.payload)}
        if isinstance(node, list | tuple):
            return {"list" if isinstance(node, list) else "tuple": [outline(each) for each in node]}
        if isinstance(node, Mapping):
            return {"dict": [[outline(key), outline(each)] for key, each in node.items()]}
        if isinstance(node, int):
            return {"int": hex(node)}
        if isinstance(node, np.ndarray) and node.dtype.kind in "OT":
            return {"objects": [outline(each) for each in node.flat], "dtype": node.dtype.kind, "shape": node.shape}
        if isinstance(node, np.ndarray | np.generic) and not node.dtype.hasobject:
            name = "array" if isinstance(node, np.ndarray) else "scalar"
            return {
                name: repr(np.lib.format.dtype_to_descr(node.dtype)),
                "shape": node.shape,
                "at": place(node.tobytes()),
            }
        raise TypeError(
            f"a value of type {type(node).__name__} cannot be stored; use tensors, arrays, numbers, text, bytes, "
            "paths, None, or lists, tuples and dicts of those"
        )

    payload = json.dumps(outline(value), separators=(",", ":")).encode() + b"\n" + blocks
    if isinstance(value, list | tuple):
        container = "list" if isinstance(value, list) else "tuple"
        return Record(Form("tree", containers=(container,)), (len(value),), payload)
    return Record(Form("tree"), (), payload)


def decode_tree(payload: Any) -> Any:
    header, _, blocks = bytes(payload).partition(b"\n")

    def build(node: dict[str, Any]) -> Any:
        if "list" in node:
            return [build(each) for each in node["list"]]
        if "tuple" in node:
            return tuple(build(each) for each in node["tuple"])
        if "dict" in node:
            return {build(key): build(each) for key, each in node["dict"]}
        if "int" in node:
            return int(node["int"], 16)
        shape = tuple(node["shape"])
        if "objects" in node:
            return np.fromiter(map(build, node["objects"]), object).astype(node["dtype"]).reshape(shape)
        data = blocks[slice(*node["at"])]
        if "form" in node:
            return restore(Record(Form.from_json(node["form"]), shape, data))
        dtype = np.lib.format.descr_to_dtype(ast.literal_eval(node.get("array") or node["scalar"]))
        array = np.frombuffer(data, dtype).reshape(shape).copy()  # frombuffer refuses dtypes that hold pointers.
        return array if "array" in node else array[()]

    return build(json.loads(header))


def restore(record: Record) -> Any:
    """Return the value that `record` was made from."""
    if record.form.kind == "tree":
        return decode_tree(record.payload)
    return None if record.form.kind == "none" else rebuild(decode(record), record.form)
