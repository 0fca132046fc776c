"""A sweep's figures against the size of the model, as SVG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

_PANELS = {
    "perplexity": "perplexity",
    "error_rate": "error rate, %",
    "webscore": "WebScore at 1, %",
    "graph_megabytes": "graph, MB",
}


def plot_sweep(rows: Sequence[Mapping[str, Any]]) -> str:
    """For one test set: a panel for each figure that it has, and a line for each kind of model."""
    lines: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        lines.setdefault(f"{row['units']} {row['order']}-gram, {row['smoothing']}", []).append(row)
    keys = [key for key in _PANELS if any(row.get(key) is not None for row in rows)]
    figure = Figure(figsize=(11, 3 + 0.06 * len(lines)), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        for number, (label, own) in enumerate(lines.items()):
            points = [(row["ngrams"], row[key]) for row in own if row.get(key) is not None]
            axes.plot(*zip(*points, strict=True), marker="os^Dv"[number % 7 % 5], label=label)
        axes.set(xscale="log", xlabel="n-grams", title=_PANELS[key])
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    handles = figure.axes[-1].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg := io.StringIO(), format="svg", metadata=unsigned)
    return svg.getvalue()[svg.getvalue().index("<svg") :]
