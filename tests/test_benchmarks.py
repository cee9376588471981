import importlib.util
import shutil
from pathlib import Path

import pytest
import torch

from tools.bench.__main__ import NAMES, tables
from tools.bench.chart import draw
from tools.bench.harness import Options, Table
from tools.bench.page import BLOCK, update

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"


@pytest.mark.parametrize("name", NAMES)
def test_each_benchmark_runs_and_agrees_with_its_peer(name):
    if name == "parakeet":
        pytest.skip("needs a real model and recordings")
    if name == "transducer_peers" and not importlib.util.find_spec("torchaudio"):
        pytest.skip("needs torchaudio, whose wheels need a torch that is built for CUDA")
    if name == "estimation" and not shutil.which("lmplz"):
        pytest.skip("needs lmplz, which no lock can hold")
    if name == "decoding" and not importlib.util.find_spec("pyctcdecode"):
        pytest.skip("needs pyctcdecode and kenlm, which has no wheel")
    pytest.importorskip({"alignment": "jiwer", "corpus": "lhotse", "models": "transformers"}.get(name, "torchwrench"))
    measured = list(tables(name, Options(torch.device("cpu"), quick=True)))
    assert "| Target |" not in "".join(
        block[0] for block in BLOCK.finditer(update(PAGE.read_text(), name, measured, ""))
    )
    rows = [row for table in measured for row in table.rows]
    assert rows and all(row.ours >= 0 and row.peer >= 0 for row in rows)


def test_a_missed_target_is_marked():
    table = Table("Title", "peer")
    table.add("slow", 0.002, 0.003, target=2)
    assert table.markdown().splitlines()[-1] == "| slow | 2 ms | 3 ms | 1.5x | 2x (missed) |"


def test_a_page_gets_the_tables_that_it_names_and_keeps_its_text():
    measured = [Table("Wanted", "peer"), Table("Other", "peer")]
    measured[0].add("row", 1, 2, target=3)
    kept = "Text\n<!-- bench b -->\nkept\n<!-- end -->\n"
    page = update(f"<!-- bench a: Want -->\nold\n<!-- end -->\n{kept}", "a", measured, "a CPU")
    assert page.endswith(f"| row | 1 s | 2 s | 2x |\n\n<!-- end -->\n{kept}")
    assert "on a CPU" in page and "old" not in page and "Other" not in page
    with pytest.raises(ValueError, match="'Want'"):
        update(page, "a", measured[1:], "a CPU")


def test_the_chart_needs_a_speed_up_with_a_target(tmp_path):
    table = Table("Title", "peer")
    table.add("reported", 1, 2)
    with pytest.raises(ValueError, match="no speed-up"):
        draw([table], "caption", tmp_path / "a.png")
    table.add("aimed at", 1, 3, target=2)
    draw([table], "caption", tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
