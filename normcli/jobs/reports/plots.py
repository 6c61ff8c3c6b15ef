"""Histograms and Q-Q plots as SVG data URLs. They hold numbers only, never a user's text."""

import base64
import io
import logging
from collections.abc import Sequence

import numpy as np

from normcli.arrays import Floats
from normcli.jobs.reports.figures import histogram, number
from normcli.scaling.diagnostics.shape import scores
from normcli.scaling.steps.on_numpy import OnNumpy
from normcli.scaling.summaries.percentiles import Percentiles

# Matplotlib reports on its font cache as it is imported, and cron would mail that.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
import matplotlib  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.ticker import MaxNLocator  # noqa: E402

GREY, BLUE, ORANGE = "#8a94a3", "#2563c9", "#e0670f"
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "normcli"}
ColouredTables = Sequence[tuple[Percentiles, str]]  # each with its colour


class Plotter:
    """Draws every plot on one reused figure, since making a figure costs far more than drawing."""

    def __init__(self) -> None:
        self._figure = Figure(figsize=(3.4, 1.8))
        self._axes = self._figure.add_axes((0.02, 0.02, 0.96, 0.96), xlim=(0, 1), ylim=(-0.16, 1))
        self._axes.set_axis_off()

    def histograms(self, series: ColouredTables, edges: Floats) -> str:
        shares = [histogram(table, edges) for table, _ in series]
        top = max(one.max() for one in shares)
        across = np.linspace(0.04, 0.96, len(edges))
        for one, (_, colour) in zip(shares, series):
            # A bin with anything in it stays visible.
            heights = np.where(one > 0, np.maximum(one / top * 0.97, 0.012), 0)
            outline = across.repeat(2), np.pad(heights.repeat(2), 1)
            self._axes.fill(
                *outline, color=colour, alpha=0.85 if len(series) == 1 else 0.5, linewidth=0
            )
        return self._finish(edges[0], edges[-1])

    def quantile_plot(self, series: ColouredTables) -> str:
        """Standardised values against normal scores: a bell follows the diagonal."""
        points = [(*_scores(table), colour) for table, colour in series]
        reach = max(1.0, *(abs(normal).max() for normal, _, _ in points)) * 1.03
        low = min(-reach, *(observed.min() for _, observed, _ in points))
        high = max(reach, *(observed.max() for _, observed, _ in points))

        def place(normal: Floats, observed: Floats) -> tuple[Floats, Floats]:
            return 0.5 + normal / reach * 0.46, 0.03 + (observed - low) / (high - low) * 0.94

        ends = np.array([-reach, reach])
        self._axes.plot(*place(ends, ends), color="#444c57", linewidth=0.7, linestyle="--")
        for normal, observed, colour in points:
            marker = "o" if len(observed) < 12 else ""
            self._axes.plot(*place(normal, observed), color=colour, linewidth=1.8, marker=marker)
        self._axes.text(0.04, 0.9, f"up to {high:.0f} deviations", fontsize=8, color="#5b6470")
        return self._finish(-reach, reach)

    def _finish(self, low: float, high: float) -> str:
        axes = self._axes
        axes.plot([0.04, 0.96], [0, 0], color="#b5bcc6", linewidth=0.8)
        ticks = [t for t in MaxNLocator(4).tick_values(low, high) if low <= t <= high]
        for tick, label in zip(ticks, _labels(ticks)):
            at = 0.04 + 0.92 * (tick / 2 - low / 2) / (high / 2 - low / 2)
            inward = "left" if at < 0.08 else "right" if at > 0.92 else "center"
            side = inward if len(label) > 3 else "center"
            axes.plot([at, at], [0, -0.025], color="#b5bcc6", linewidth=0.8)
            axes.text(at, -0.125, label, fontsize=8.5, color="#5b6470", horizontalalignment=side)
        picture = io.BytesIO()
        with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            self._figure.savefig(
                picture, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
            )
        for artist in [*axes.lines, *axes.patches, *axes.texts]:
            artist.remove()
        return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def _labels(ticks: list[float]) -> list[str]:
    short = [number(tick) for tick in ticks]
    return short if len(set(short)) == len(short) else [f"{tick:.12g}" for tick in ticks]


def _scores(table: Percentiles) -> tuple[Floats, Floats]:
    middles = ((table.below + table.equal / 2) / table.size).clip(1e-9, 1 - 1e-9)
    return OnNumpy().probit(middles), np.nan_to_num(scores(table))
