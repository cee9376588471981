"""What the test modules share."""

import io
from pathlib import Path

import numpy as np
import torch

FIXTURES = Path(__file__).parent / "fixtures"

# For each extension: a value, the extra arguments to write it, and how to compare what is read back.
SAMPLES = {
    "csv": ([{"a": "1", "b": "é"}], {}, list),
    "json": ({"a": ["é", 1]}, {}, dict),
    "jsonl": ([{"a": "é"}, [1]], {}, list),
    "yaml": ({"a": ("é", 1)}, {}, dict),
    "pkl": ({"a": ("é", 1)}, {}, dict),
    "pt": ({"a": torch.arange(3)}, {}, lambda x: x["a"].tolist()),
    "npy": (np.arange(3), {}, np.ndarray.tolist),
    "npz": ({"a": np.arange(3)}, {}, lambda x: x["a"].tolist()),
    "safetensors": ({"a": torch.arange(3)}, {}, lambda x: x["a"].tolist()),
    "wav": (torch.tensor([[0.5, -0.25]]), {"sample_rate": 8000}, lambda x: x[0].flatten().tolist()),
}


class Pipe(io.RawIOBase):
    """A stream that cannot seek, and that moves only a few bytes at a time."""

    def __init__(self, content=b""):
        self.content = bytearray(content)

    def readable(self):
        return True

    def writable(self):
        return True

    def readinto(self, buffer):
        part, self.content = self.content[: min(7, len(buffer))], self.content[min(7, len(buffer)) :]
        buffer[: len(part)] = part
        return len(part)

    def write(self, data):
        self.content += bytes(data[:7])
        return len(data[:7])


class Touches:
    """Creates a file when unpickled, which shows that code ran."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
