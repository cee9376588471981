import pytest
import torch
from torch.utils.tensorboard import SummaryWriter

from tensorwrench.extras.tensorboard import get_tfevents_duration, load_tfevents, load_tfevents_files

EVENTS = [
    {"wall_time": 10.0, "step": 1, "tag": "loss", "dtype": "float", "value": 1.5},
    {"wall_time": 11.0, "step": 2, "tag": "loss", "dtype": "float", "value": 0.5},
    {"wall_time": 20.0, "step": 3, "tag": "note", "dtype": "str", "value": "café"},
]


@pytest.fixture
def log(tmp_path):
    with SummaryWriter(tmp_path / "run") as writer:
        writer.add_scalar("loss", 1.5, 1, walltime=10)
        writer.add_scalar("loss", 0.5, 2, walltime=11, new_style=True, double_precision=True)
        writer.add_scalar("_hidden", 2, 2, walltime=12)
        writer.add_histogram("weights", torch.ones(3), 2, walltime=13)
        writer.add_pr_curve("curve", torch.ones(3), torch.ones(3), 2, walltime=14)
        writer.add_text("note", "café", 3, walltime=20)
    return next((tmp_path / "run").iterdir())


def test_scalars_and_texts(log):
    assert load_tfevents(log) == EVENTS


def test_raw_values_and_underscore_tags(log):
    events = load_tfevents(log, cast_float_and_str=False, ignore_underscore_tags=False)
    assert [(event["tag"], event["float_val"], event["string_val"]) for event in events[2:]] == [
        ("_hidden", [2.0], []),
        ("note/text_summary", [], ["café".encode()]),
    ]


def test_duration(log):
    assert get_tfevents_duration(log) == 10


@pytest.mark.parametrize("pattern", ["run", "*/events*", "**/events*"])
def test_patterns_and_folders(log, tmp_path, pattern):
    assert load_tfevents_files([tmp_path / pattern]) == {str(log): EVENTS}


def test_a_pattern_without_a_match(tmp_path):
    with pytest.raises(FileNotFoundError, match="No file matches"):
        load_tfevents_files(str(tmp_path / "*.absent"))


def test_a_file_still_being_written(log):
    log.write_bytes(log.read_bytes()[:-5])
    assert load_tfevents(log) == EVENTS[:2]


@pytest.mark.parametrize("damage", [lambda data: data.replace(b"loss", b"lost", 1), lambda data: b"not an event file"])
def test_damage_is_an_error(log, damage):
    log.write_bytes(damage(log.read_bytes()))
    with pytest.raises(ValueError, match="damaged from byte"):
        load_tfevents(log)
