"""Draws speed-ups as bars."""

from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure


def draw(bars: Sequence[tuple[str, str, float]], title: str, path: str) -> None:
    """Each bar is a name, the group that colours it, and a speed-up."""
    names, groups, speed_ups = zip(*bars, strict=True)
    figure = Figure(figsize=(8, 1.2 + 0.2 * len(bars)), layout="constrained")
    axes = figure.subplots()
    colours = {group: f"C{index}" for index, group in enumerate(dict.fromkeys(groups))}
    # From 1, so that a loss points the other way.
    drawn = axes.barh(names, [value - 1 for value in speed_ups], left=1, color=[colours[group] for group in groups])
    axes.bar_label(drawn, [f"{value:.1f}" for value in speed_ups], padding=3, fontsize=8)
    axes.axvline(2, color="grey", linestyle=":", zorder=0)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.set(xlim=(0.5, 1.5 * max(*speed_ups, 40)), ylim=(len(bars) - 0.4, -0.6))
    axes.set_title(f"Speed-up over the fastest peer: {title}", fontsize=10)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tenon"}):
        figure.savefig(path, metadata={"Date": None})
