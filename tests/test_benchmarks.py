import pytest
import torch

from tools.bench.__main__ import NAMES, tables
from tools.bench.chart import draw
from tools.bench.harness import Options, Table


@pytest.mark.parametrize("name", NAMES)
def test_each_benchmark_runs_and_agrees_with_its_peer(name):
    pytest.importorskip(
        {"decoding": "pyctcdecode", "alignment": "jiwer", "corpus": "lhotse", "models": "transformers"}.get(
            name, "torchwrench"
        )
    )
    rows = [row for table in tables(name, Options(torch.device("cpu"), quick=True)) for row in table.rows]
    assert rows and all(row.ours >= 0 and row.peer >= 0 for row in rows)


def test_a_missed_target_is_marked():
    table = Table("Title", "peer")
    table.add("slow", 0.002, 0.003, target=2)
    assert table.markdown().splitlines()[-1] == "| slow | 2 ms | 3 ms | 1.5x | 2x (missed) |"


def test_the_chart_needs_a_speed_up_with_a_target(tmp_path):
    table = Table("Title", "peer")
    table.add("reported", 1, 2)
    with pytest.raises(ValueError, match="no speed-up"):
        draw([table], "caption", tmp_path / "a.png")
    table.add("aimed at", 1, 3, target=2)
    draw([table], "caption", tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
