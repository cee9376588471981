import fractions
import pickle

import pytest
import torch

from tensorwrench.serialization import dump_pickle, dump_torch, dumps_pickle, load_pickle, loads_pickle, save_pickle

from .helpers import Touches, write


def test_load_pickle_runs_code(tmp_path):
    loads_pickle(dumps_pickle(Touches(tmp_path / "ran"))).close()
    assert (tmp_path / "ran").exists()


def test_save_pickle_returns_nothing(tmp_path):
    assert save_pickle(fractions.Fraction(1, 3), tmp_path / "a") is None
    assert load_pickle(tmp_path / "a") == fractions.Fraction(1, 3)


def test_options_reach_pickle():
    assert dump_pickle(torch.ones(1), to_builtins=True, protocol=2) == pickle.dumps([1.0], 2)


@pytest.mark.parametrize("content", [b"", pickle.dumps([1, 2])[:-3]])
def test_damage(content, tmp_path):
    assert loads_pickle(content, on_error="default", default=7) == 7
    with pytest.raises((EOFError, pickle.UnpicklingError), match=r"a\.pkl"):
        load_pickle(write(tmp_path / "a.pkl", content))


def test_an_old_torch_file_is_not_taken_for_a_number():
    with pytest.raises(ValueError, match="torch archive"):
        loads_pickle(dump_torch({}, _use_new_zipfile_serialization=False))
