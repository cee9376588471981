"""Small builders that several test modules share."""

import io
from pathlib import Path

import torch

from tensorwrench.hub import RegistryHub

from .server import DATA, sha256

FIXTURES = Path(__file__).with_name("fixtures")


def checkpoint(content, **options):
    buffer = io.BytesIO()
    torch.save(content, buffer, **options)
    return buffer.getvalue()


def entry(url, data=DATA, **fields):
    """Return an entry with the hash of `data`, or with no hash if that is None."""
    digest = {} if data is None else {"hash_type": "sha256", "hash_value": sha256(data)}
    return {"url": url, "fname": "model.pt", **digest, **fields}


def hub_of(url, root, data=DATA, **fields):
    return RegistryHub({"m": entry(url, data, **fields)}, root)


def damage(path):
    """Flip one bit, and return the new content."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    return bytes(content)
