"""Coloured log lines, through colorlog."""

import logging
import os

from ..core._optional import require

LOG_COLORS = {"DEBUG": "purple", "INFO": "green", "WARNING": "yellow", "ERROR": "red", "CRITICAL": "bold_red"}


def get_colored_format(slurm_rank: bool = False) -> str:
    """Return a colorlog format with the time, logger, level and message, after the Slurm rank if asked."""
    fields = [("cyan", "%(asctime)s"), ("blue", "%(name)s"), ("log_color", "%(levelname)s")]
    if slurm_rank:
        fields.insert(0, ("purple", f"RANK{os.environ.get('SLURM_PROCID', '0')}"))
    return "".join(f"[%({color})s{text}%(reset)s]" for color, text in fields) + " - %(message)s"


def get_colored_formatter(slurm_rank: bool = False) -> logging.Formatter:
    """Return a formatter for `get_colored_format` and `LOG_COLORS`."""
    colorlog = require("colorlog", "get_colored_formatter")
    return colorlog.ColoredFormatter(get_colored_format(slurm_rank), log_colors=LOG_COLORS)
