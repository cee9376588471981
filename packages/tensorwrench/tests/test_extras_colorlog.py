import logging

import pytest

from tensorwrench.extras.colorlog import get_colored_format, get_colored_formatter


def test_the_level_is_coloured(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    record = logging.makeLogRecord({"levelname": "ERROR", "msg": "failed"})
    assert "[\x1b[31mERROR\x1b[0m] - failed" in get_colored_formatter().format(record)


@pytest.mark.parametrize("slurm_rank", [False, True])
def test_the_format_is_torchwrenchs(slurm_rank, monkeypatch):
    peer = pytest.importorskip("torchwrench.extras.colorlog")
    monkeypatch.setenv("SLURM_PROCID", "3")
    assert get_colored_format(slurm_rank) == peer.get_colored_format(slurm_rank)
