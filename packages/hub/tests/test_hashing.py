import hashlib
import io

import pytest
from hypothesis import given, strategies as st

from tensorwrench.hub.download import hash_file


@given(st.binary(), st.binary(), st.sampled_from(["md5", "sha256", "SHA1"]), st.none() | st.integers(1, 9))
def test_agrees_with_hashlib(start, content, kind, chunk_size):
    expected = hashlib.new(kind.lower(), start + content).hexdigest()
    assert hash_file(io.BytesIO(content), kind, chunk_size, init_bytes=start) == expected


def test_a_path_of_several_chunks_with_a_hashlib_object(tmp_path):
    content = bytes(range(251)) * 10_000
    (tmp_path / "a").write_bytes(content)
    assert hash_file(tmp_path / "a", hashlib.sha3_256()) == hashlib.sha3_256(content).hexdigest()


@pytest.mark.parametrize(("name", "value"), [("hash_type", "crc"), ("hash_type", None), ("chunk_size", 0)])
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        hash_file(io.BytesIO(), **{name: value})
