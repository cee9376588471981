import gzip
import zlib

import pytest

from tensorwrench.hub import DownloadError, IntegrityError, download_file

from .server import DATA, names_in, sha256

PLAIN = DATA + bytes(3 << 20)
ZIPPED = gzip.compress(PLAIN, mtime=0)
ENCODED = {
    "gzip": ("gzip", ZIPPED),
    "deflate": ("Deflate", zlib.compress(PLAIN)),
    "raw deflate": ("deflate", zlib.compress(PLAIN, wbits=-15)),
}


def serve(server, encoding, body, **changes):
    return server.always(body=body, headers={"Content-Encoding": encoding}, **changes)


def test_asks_for_no_encoding(server, tmp_path):
    download_file(server.url, tmp_path)
    assert server.sent("Accept-Encoding") == ["identity"]


@pytest.mark.parametrize("digest", [None, sha256(PLAIN)], ids=["no hash", "hash"])
@pytest.mark.parametrize("kind", ENCODED)
def test_decodes_even_a_resumed_body(server, tmp_path, kind, digest):
    serve(server, *ENCODED[kind]).then(cut=1000)
    assert sha256(download_file(server.url, tmp_path, hash_prefix=digest).read_bytes()) == sha256(PLAIN)
    assert (server.sent("Range"), names_in(tmp_path)) == ([None, "bytes=1000-"], ["model.pt"])


def test_the_hash_may_be_that_of_the_encoded_bytes(server, tmp_path):
    assert download_file(serve(server, "gzip", ZIPPED).url, tmp_path, hash_prefix=sha256(ZIPPED)).read_bytes() == ZIPPED


@pytest.mark.parametrize("body", [ZIPPED, gzip.compress(ZIPPED)], ids=["labelled", "encoded again"])
def test_a_gz_file_stays_compressed_once(server, tmp_path, body):
    assert download_file(serve(server, "gzip", body).url, tmp_path / "a.tar.gz").read_bytes() == ZIPPED


@pytest.mark.parametrize("name", ["a.pt", "a.gz"])
@pytest.mark.parametrize("cut", [0, 1, 30_000])
@pytest.mark.parametrize("kind", ENCODED)
def test_a_cut_stream_is_an_error(server, tmp_path, kind, cut, name):
    with pytest.raises(IntegrityError, match=r"cut or damaged|empty"):
        download_file(serve(server, *ENCODED[kind], framing="close", cut=cut).url, tmp_path / name)
    assert names_in(tmp_path) == []


def test_encoded_and_plain_bytes_are_never_spliced(server, tmp_path):
    server.always(framing="chunked", headers={"ETag": '"1"'})
    server.then(cut=1000, body=ZIPPED, headers={"ETag": '"1"', "Content-Encoding": "gzip"})
    assert download_file(server.url, tmp_path).read_bytes() == DATA


def test_an_unknown_encoding_is_an_error(server, tmp_path):
    with pytest.raises(DownloadError, match="Content-Encoding 'br'"):
        download_file(serve(server, "br", DATA).url, tmp_path)


@pytest.mark.parametrize("label", ["aws-chunked", "UTF-8", "none", "binary", "identity, base64", "gzip"])
def test_a_label_that_changes_no_byte_is_harmless(server, tmp_path, label):
    assert download_file(serve(server, label, DATA).url, tmp_path).read_bytes() == DATA


@pytest.mark.parametrize("label", ["x-gzip", "gzip, aws-chunked", "aws-chunked,GZIP"])
def test_a_compression_among_labels_is_undone(server, tmp_path, label):
    assert download_file(serve(server, label, ZIPPED).url, tmp_path).read_bytes() == PLAIN
