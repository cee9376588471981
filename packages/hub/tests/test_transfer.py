import random
import socket

import pytest
from hypothesis import given, strategies as st

from tensorwrench.hub import DownloadError, IntegrityError, download_file

from .helpers import checkpoint
from .server import DATA, OTHER, names_in, sha256

DATE = "Wed, 01 Jan 2020 00:00:00 GMT"


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_every_framing_gives_the_file(server, tmp_path, framing):
    assert download_file(server.always(framing=framing).url, tmp_path).read_bytes() == DATA


def test_an_empty_file_is_a_file(server, tmp_path):
    assert download_file(server.always(body=b"").url, tmp_path).read_bytes() == b""


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_a_cut_file_is_an_error_without_a_hash(server, tmp_path, framing):
    server.always(cut=8192, ranges=False, etag=False, framing=framing)
    with pytest.raises(DownloadError, match="after 3 attempts"):
        download_file(server.url, tmp_path, retries=2)
    assert (names_in(tmp_path), len(server.requests)) == ([], 3)


def test_a_cut_checkpoint_with_no_length_is_an_error_without_a_hash(server, tmp_path):
    server.always(body=checkpoint({"a": 1}), cut=500, framing="close")
    with pytest.raises(IntegrityError, match="end is missing"):
        download_file(server.url, tmp_path)
    assert names_in(tmp_path) == []


def test_a_cut_that_only_the_hash_shows_is_tried_again(server, tmp_path):
    server.always(framing="close").then(cut=1000)
    assert download_file(server.url, tmp_path, hash_prefix=sha256(DATA)).read_bytes() == DATA


def test_with_no_length_and_no_hash_two_answers_must_agree(server, tmp_path):
    server.always(framing="close").then(cut=1000)
    assert (download_file(server.url, tmp_path).read_bytes(), len(server.requests)) == (DATA, 3)
    server.then(cut=1).then(cut=2).then(cut=3)
    with pytest.raises(DownloadError, match="no length and differs each time"):
        download_file(server.url, tmp_path, retries=1)
    assert (tmp_path / "model.pt").read_bytes() == DATA


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_resumes_with_range_and_if_range(server, tmp_path, framing):
    server.always(framing=framing).then(cut=1000).then(cut=2000)
    assert download_file(server.url, tmp_path).read_bytes() == DATA
    assert server.sent("Range") == [None, "bytes=1000-", "bytes=3000-"]
    assert server.sent("If-Range")[1:] == [f'"{sha256(DATA)}"'] * 2


def test_a_weak_etag_gives_way_to_the_date(server, tmp_path):
    server.always(headers={"ETag": 'W/"1"', "Last-Modified": DATE}).then(cut=1000)
    assert download_file(server.url, tmp_path).read_bytes() == DATA
    assert server.sent("If-Range") == [None, DATE]


@pytest.mark.parametrize("headers", [{}, {"ETag": 'W/"1"'}, {"Last-Modified": DATE, "Date": DATE}])
def test_does_not_resume_what_nothing_could_check(server, tmp_path, headers):
    server.always(etag=False, headers=headers).then(cut=1000, body=OTHER)
    assert download_file(server.url, tmp_path).read_bytes() == DATA
    assert server.sent("Range") == [None, None]


def test_a_hash_allows_resuming_without_a_validator(server, tmp_path):
    server.always(etag=False).then(cut=1000)
    download_file(server.url, tmp_path, hash_prefix=sha256(DATA))
    assert server.sent("Range") == [None, "bytes=1000-"]


def test_a_bad_splice_starts_over(server, tmp_path):
    server.always(etag=False).then(cut=1000, body=OTHER)
    assert download_file(server.url, tmp_path, hash_prefix=sha256(DATA)).read_bytes() == DATA
    assert server.sent("Range") == [None, "bytes=1000-", None]


def test_a_server_that_ignores_range_starts_over(server, tmp_path):
    server.always(ranges=False).then(cut=1000)
    assert download_file(server.url, tmp_path).read_bytes() == DATA


@pytest.mark.parametrize("if_range", [True, False])
@pytest.mark.parametrize("new", [OTHER, OTHER[:500], OTHER * 2], ids=["same size", "shorter", "longer"])
def test_a_file_that_changes_is_never_spliced(server, tmp_path, if_range, new):
    server.then(cut=1000).always(body=new, if_range=if_range)
    assert download_file(server.url, tmp_path).read_bytes() == new


def test_a_changed_date_is_never_spliced(server, tmp_path):
    server.always(etag=False, if_range=False).then(cut=1000, body=OTHER, headers={"Last-Modified": DATE})
    server.always(headers={"Last-Modified": DATE.replace("00 GMT", "05 GMT")})
    assert download_file(server.url, tmp_path).read_bytes() == DATA


@pytest.mark.parametrize("span", ["bytes 999-49999/50000", "bytes 1000-49999/*", "nonsense"])
def test_a_wrong_content_range_starts_over(server, tmp_path, span):
    server.then(cut=1000).then(headers={"Content-Range": span})
    assert download_file(server.url, tmp_path).read_bytes() == DATA
    assert server.sent("Range") == [None, "bytes=1000-", None]


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_capped_ranges_cost_no_retries(server, tmp_path, framing):
    server.then(cut=1000).always(cap=10_000, framing=framing)
    assert download_file(server.url, tmp_path, retries=1).read_bytes() == DATA


def test_a_line_that_keeps_gaining_bytes_finishes_without_waiting(server, tmp_path, waits):
    server.always(body=DATA[:200], cut=7)
    assert (download_file(server.url, tmp_path, retries=1).read_bytes(), waits) == (DATA[:200], [])


def test_a_file_that_changes_under_every_resumption_ends_in_an_error(server, tmp_path):
    for body in [DATA, DATA, OTHER, OTHER] * 9:
        server.then(body=body, cut=100)
    with pytest.raises(DownloadError, match="after 3 attempts"):
        download_file(server.url, tmp_path, retries=2)


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
@pytest.mark.parametrize("span", [None, "bytes 1000-49999/50000", "bytes 0-49999/50000"])
def test_a_range_sent_as_200_does_not_pass_for_the_file(server, tmp_path, framing, span):
    headers = {"ETag": f'"{sha256(DATA)}"'} | ({"Content-Range": span} if span else {})
    server.then(cut=1000).then(body=DATA[1000:], ranges=False, headers=headers, framing=framing)
    assert download_file(server.url, tmp_path).read_bytes() == DATA


@pytest.mark.parametrize("cuts", [0, 1])
@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_a_206_that_holds_everything_is_the_file(server, tmp_path, cuts, framing):
    server.then(cuts, cut=1000).always(status=206, headers={"Content-Range": "bytes 0-49999/50000"}, framing=framing)
    assert download_file(server.url, tmp_path).read_bytes() == DATA


def test_a_206_that_nobody_asked_for_is_continued(server, tmp_path):
    headers = {"ETag": f'"{sha256(DATA)}"', "Content-Range": "bytes 0-999/50000"}
    server.then(status=206, body=DATA[:1000], headers=headers)
    assert download_file(server.url, tmp_path).read_bytes() == DATA


@pytest.mark.parametrize("status", [200, 206])
def test_a_first_answer_that_lacks_the_start_is_refused(server, tmp_path, status):
    server.always(status=status, body=DATA[1000:], headers={"Content-Range": "bytes 1000-49999/50000"})
    with pytest.raises(DownloadError, match="only a part"):
        download_file(server.url, tmp_path)


def test_attempts_that_get_far_only_to_start_over_do(server, tmp_path):
    server.always(body=bytes(3 << 20), cut=2 << 20, ranges=False)
    with pytest.raises(DownloadError, match="after 3 attempts"):
        download_file(server.url, tmp_path, retries=2)


@pytest.mark.parametrize("cut", [None, 1000], ids=["before the answer", "in the body"])
def test_a_stall_times_out(server, tmp_path, cut):
    with pytest.raises(DownloadError, match=r"timed out after 0\.05 s"):
        download_file(server.always(stall=True, cut=cut).url, tmp_path, timeout=0.05, retries=0)


def test_gets_past_a_stall(server, tmp_path):
    server.then(stall=True, cut=1000)
    assert download_file(server.url, tmp_path, timeout=0.2, retries=200).read_bytes() == DATA


def test_a_refused_connection_is_retried_and_named(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(DownloadError, match=r"cannot connect.*after 2 attempts"):
            download_file(f"http://127.0.0.1:{deaf.getsockname()[1]}/a", tmp_path, retries=1)


def test_back_off_doubles_and_ends(server, tmp_path, waits):
    with pytest.raises(DownloadError, match=r"HTTP 503.*after 4 attempts") as caught:
        download_file(server.always(status=503).url, tmp_path, retries=3, backoff=1)
    assert caught.value.status == 503
    assert [least <= wait <= 1.25 * least for wait, least in zip(waits, [1, 2, 4], strict=True)] == [True] * 3


def test_back_off_leaves_the_seeded_generator_alone(server, tmp_path):
    before = random.getstate()
    download_file(server.then(status=503).url, tmp_path)
    assert random.getstate() == before


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("7", 7),
        (DATE.replace(":00 GMT", ":09 GMT"), 9),
        ("soon", 0),
        ("-3", 0),
        ("nan", 0),
        (DATE.replace("2020", "99999"), 0),
    ],
)
@pytest.mark.parametrize("status", [429, 503])
def test_honours_retry_after(server, tmp_path, waits, status, value, seconds):
    server.then(status=status, headers={"Retry-After": value, "Date": DATE})
    assert (download_file(server.url, tmp_path, backoff=0).read_bytes(), waits) == (DATA, [seconds])


def test_gives_up_rather_than_wait_for_an_hour(server, tmp_path, waits):
    with pytest.raises(DownloadError, match="asks to wait 3600 s"):
        download_file(server.then(status=503, headers={"Retry-After": "3600"}).url, tmp_path)
    assert waits == []


@pytest.mark.parametrize("status", [202, 204, 206, 302, 304, 401, 403, 404])
def test_other_statuses_fail_at_once(server, tmp_path, status):
    with pytest.raises(DownloadError, match=f"HTTP {status}") as caught:
        download_file(server.always(status=status).url, tmp_path)
    assert (caught.value.status, len(server.requests), names_in(tmp_path)) == (status, 1, [])


MISHAPS = st.fixed_dictionaries(
    {
        "body": st.sampled_from([DATA, OTHER, OTHER[:3000]]),
        "status": st.sampled_from([200, 200, 200, 503]),
        "cut": st.none() | st.integers(0, 2999),
        "cap": st.none() | st.integers(1, 2000),
        "framing": st.sampled_from(["length", "chunked"]),
        "etag": st.booleans(),
        "ranges": st.booleans(),
        "if_range": st.booleans(),
    }
)


@given(mishaps=st.lists(MISHAPS, max_size=5))
def test_any_run_of_mishaps_ends_in_one_whole_version(server, tmp_path, mishaps):
    server.script.clear()
    for mishap in mishaps:
        server.then(**mishap)
    assert download_file(server.url, tmp_path, retries=5).read_bytes() in (DATA, OTHER, OTHER[:3000])
    assert names_in(tmp_path) == ["model.pt"]
