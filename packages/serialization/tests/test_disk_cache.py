import concurrent.futures
import dataclasses
import functools
import json
import multiprocessing
import os
import shutil
import signal
import sys
import time

import numpy as np
import pytest
import torch

from tensorwrench.serialization import disk_cache_call, disk_cache_decorator

from .helpers import FIXTURES, write

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


@dataclasses.dataclass
class Scaler:
    factor: int

    def apply(self, x):
        return x * self.factor


def token(*args, **kwargs):
    """Return something new on each real call."""
    return os.urandom(8).hex()


def define(source, **variables):
    exec(source, variables)
    return variables["f"]


@pytest.fixture
def call(tmp_path):
    return functools.partial(disk_cache_call, cache_dpath=tmp_path)


@pytest.fixture
def entry(tmp_path):
    (tmp_path / "token").mkdir()
    return tmp_path / "token" / "entry"


def test_the_device_counts(call, device):
    assert call(torch.neg, torch.ones(1)).is_cpu
    assert call(torch.neg, torch.ones(1, device=device)).device.type == torch.device(device).type


def test_equal_calls_share_an_entry(call):
    assert call(token, {"a": torch.ones(2), "b": 1}) == call(token, {"a": torch.ones(2), "b": 1})


@pytest.mark.parametrize(
    "pair",
    [
        ({"layers": 4, "heads": 8}, {"layers": 6, "heads": 7}),
        ([3, 0], [1, 1]),
        (torch.ones(2, 3), torch.ones(6, 1)),
        (1, 1.0),
    ],
)
def test_different_arguments_do_not(call, pair):
    assert call(token, pair[0]) != call(token, pair[1])


def test_arguments_count_by_name(call):
    def f(x, y=2):
        return token()

    assert call(f, 1) == call(f, x=1) == call(f, 1, y=2) != call(f, 1, 3)


def test_an_edited_function_is_computed_again(call):
    assert [call(define(f"def f(): return {n}")) for n in (1, 2)] == [1, 2]


def test_an_edited_library_function_is_computed_again(call, tmp_path, monkeypatch):
    results = []
    for version in ("1", "22"):
        folder = tmp_path / version / "site-packages"
        folder.mkdir(parents=True)
        write(folder / "some_library.py", f"def f():\n    return {version}\n")
        monkeypatch.syspath_prepend(folder)
        results.append(call(__import__("some_library").f))
        del sys.modules["some_library"]
    assert results == [1, 22]


def test_closures_and_globals_count(call):
    assert [call(lambda: n) for n in (1, 2)] == [1, 2]  # noqa: B023
    assert [call(define("def f(): return N", N=n)) for n in (1, 2)] == [1, 2]


def test_a_change_made_between_calls_counts(call):
    config = {"factor": 1}
    scale = functools.partial(call, lambda: config["factor"])
    first = scale()
    config["factor"] = 2
    assert (first, scale()) == (1, 2)


def test_a_functions_own_side_effects_do_not_count(call):
    calls = []

    def f(x):
        calls.append(x)
        return x

    assert [call(f, x) for x in (1, 2, 1, 2)] == [1, 2, 1, 2]
    assert calls == [1, 2]


def test_methods_and_partials_count_what_they_hold(call):
    assert [call(Scaler(n).apply, 5) for n in (1, 2)] == [5, 10]
    assert [call(functools.partial(pow, n), 2) for n in (2, 3)] == [4, 9]


def test_a_module_counts_its_weights(call):
    model, x = torch.nn.Linear(1, 1, bias=False).requires_grad_(False), torch.ones(1)
    call(model, x)
    model.weight.fill_(3)
    assert call(model, x).item() == 3


def test_recursion(tmp_path):
    calls = []

    @disk_cache_decorator(cache_dpath=tmp_path)
    def fibonacci(n):
        calls.append(n)
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert (fibonacci(8), fibonacci(8), len(calls)) == (21, 21, 9)


def test_the_bare_decorator_uses_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    disk_cache_decorator(token)()
    assert [path.suffix for path in (tmp_path / ".cache/disk_cache/token").iterdir()] == [".pickle"]


def test_force_replaces_the_entry(call):
    assert call(token) != call(token, cache_force=True) == call(token)


def test_disabled_writes_nothing(call, tmp_path):
    assert call(token, cache_enable=False) != call(token, cache_enable=False)
    assert not os.listdir(tmp_path)


def test_a_failure_is_not_cached(call):
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            call(divmod, 1, 0)


def test_an_argument_without_readable_state(call):
    with pytest.raises(TypeError, match=r"generator.*cache_checksum_fn"):
        call(token, (x for x in ()))


def test_a_custom_key(call):
    assert call(token, 1, cache_checksum_fn=lambda call: 7) == call(token, 2, cache_checksum_fn=lambda call: 7)


def test_a_custom_name(call, tmp_path):
    call(Scaler(1).apply, 5, cache_fname_fmt="{fn_name}-{x}{suffix}")
    assert os.listdir(tmp_path / "apply") == ["apply-5.pickle"]


def test_a_name_cannot_leave_the_folder(call):
    with pytest.raises(ValueError, match="inside the cache folder"):
        call(token, name="../../x", cache_fname_fmt="{name}")


def test_json_gives_the_same_on_a_miss_and_a_hit(call):
    assert [call(divmod, 7, 2, cache_saving_backend="json") for _ in range(2)] == [[3, 1], [3, 1]]


def test_metadata_is_stored(call, tmp_path):
    assert call(abs, -1, cache_saving_backend="json", cache_store_mode="outputs_metadata_inputs") == 1
    stored = json.loads(next(tmp_path.glob("abs/*.json")).read_text())
    assert (stored["input"], stored["output"], stored["fn_fullname"]) == ([[-1], {}], 1, "builtins.abs")


@pytest.mark.filterwarnings("error")
def test_a_custom_format(call):
    options = {"cache_dump_fn": lambda value, path: np.save(path, value), "cache_load_fn": np.load}
    assert call(token, **options) == call(token, **options)


def test_version_1_opens(call, entry):
    write(entry, (FIXTURES / "cache_v1.pickle").read_bytes())
    assert call(token, cache_fname_fmt="entry") == {"frames": [1, 2], "mean": torch.tensor([0.5])}


def test_a_newer_version_is_refused(call, entry):
    write(entry, "tensorwrench cache 2\n")
    with pytest.raises(ValueError, match=r"cache format 2.*upgrade"):
        call(token, cache_fname_fmt="entry")


@pytest.mark.parametrize("kept", [0, 10, 60])
def test_a_damaged_entry_is_replaced(call, entry, kept):
    write(entry, (FIXTURES / "cache_v1.pickle").read_bytes()[:kept])
    with pytest.warns(RuntimeWarning, match="computed again"):
        assert call(token, cache_fname_fmt="entry") == call(token, cache_fname_fmt="entry")


def test_another_users_entry_is_read_as_data(call, monkeypatch):
    data = call(token)
    assert call(Scaler, 1) == call(Scaler, 1) == Scaler(1)
    monkeypatch.setattr(os, "geteuid", lambda: -1)
    assert call(token) == data
    with pytest.raises(ValueError, match=r"another user.*Scaler"):
        call(Scaler, 1)
    assert call(Scaler, 1, cache_saving_backend="pickle") == Scaler(1)


def slow_token():
    time.sleep(0.1)
    return token()


def test_threads_compute_once(call):
    calls = []

    def f():
        calls.append(1)
        return slow_token()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: call(f), range(8)))) == len(calls) == 1


def test_processes_compute_once(tmp_path):
    with concurrent.futures.ProcessPoolExecutor(4, multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(disk_cache_call, slow_token, cache_dpath=tmp_path) for _ in range(4)]
        assert len({future.result(60) for future in futures}) == 1


def test_a_killed_process_leaves_no_lock(call):
    options = {"cache_checksum_fn": lambda call: 0}
    child = multiprocessing.get_context("fork").Process(
        target=lambda: call(lambda: os.kill(os.getpid(), signal.SIGKILL), **options)
    )
    child.start()
    child.join(60)
    assert (child.exitcode, call(lambda: 1, **options)) == (-signal.SIGKILL, 1)


class DeletesWhileStored:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        shutil.rmtree(self.folder)
        return int, (1,)


def test_the_folder_may_be_deleted_during_a_write(tmp_path):
    with pytest.warns(RuntimeWarning, match="not cached: FileNotFoundError"):
        assert disk_cache_call(DeletesWhileStored, tmp_path / "a", cache_dpath=tmp_path / "a").folder == tmp_path / "a"


def test_a_folder_that_cannot_be_made_loses_no_result(tmp_path):
    with pytest.warns(RuntimeWarning, match="not cached"):
        assert disk_cache_call(abs, -1, cache_dpath=write(tmp_path / "file", "") / "cache") == 1


@pytest.mark.parametrize("backend", ["auto", "json", "csv"])
def test_a_value_that_the_format_cannot_hold_is_returned(call, backend):
    with pytest.warns(RuntimeWarning, match="not cached"):
        assert call(lambda: lambda: 7, cache_saving_backend=backend)() == 7
