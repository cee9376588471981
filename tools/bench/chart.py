"""Draw the speed-ups that have a target, one panel for each table."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from .harness import Table


def draw(tables: Sequence[Table], caption: str, path: Path) -> None:
    chosen = [(table, [row for row in table.rows if (row.target or 0) > 1]) for table in tables if table.unit == "s"]
    panels = [(table, rows) for table, rows in chosen if rows]
    if not panels:
        raise ValueError("these benchmarks have no speed-up with a target to draw")
    heights = [len(rows) for _, rows in panels]
    figure = Figure(figsize=(8, 0.4 + 0.3 * sum(heights) + 0.7 * len(panels)), layout="constrained")
    grid = figure.add_gridspec(len(panels), height_ratios=heights)
    for index, (table, rows) in enumerate(panels):
        axes = figure.add_subplot(grid[index])
        bars = axes.barh([row.workload.replace("`", "") for row in rows], [row.ratio for row in rows], color="#2a6f97")
        axes.bar_label(bars, [row.ratio_text for row in rows], padding=3)
        axes.axvline(1, color="#d1495b")
        axes.set_title(table.title, loc="left", fontsize="medium", fontweight="bold")
        axes.set_xlabel(f"Times as fast as {table.peer} (red line)", fontsize="small")
        axes.margins(x=0.1)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(caption, fontsize="small", color="dimgray")
    figure.savefig(path, dpi=110)
