"""Plot a sweep's metrics against the size of the model, as SVG."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from lmforge.report.schema import SweepRow

# The title of the panel for each field of SweepRow that is plotted.
_PANELS = {
    "perplexity": "perplexity",
    "error_rate": "error rate, %",
    "webscore": "WebScore at 1, %",
    "graph_megabytes": "graph, MB",
}
_MARKERS = "os^DvPX"  # seven, against ten colours, so that 70 lines all differ


def plot_sweep(rows: Sequence[SweepRow]) -> str:
    """Return an <svg> for one test set, with a panel for each metric and a line for each model."""
    lines: dict[str, list[SweepRow]] = {}
    for row in rows:
        lines.setdefault(f"{row.units} {row.order}-gram, {row.smoothing}", []).append(row)
    metrics = [name for name in _PANELS if any(getattr(row, name) is not None for row in rows)]
    figure = Figure(figsize=(11, 3 + 0.06 * len(lines)), layout="constrained")
    [panels] = figure.subplots(1, len(metrics), squeeze=False)
    for axes, metric in zip(panels, metrics, strict=True):
        _plot_panel(axes, metric, lines)
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)

    output = io.StringIO()
    # With no salt and no metadata, the same rows give the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(output, format="svg", metadata=metadata)
    document = output.getvalue()
    return document[document.index("<svg") :]


def _plot_panel(axes: Axes, metric: str, lines: Mapping[str, Sequence[SweepRow]]) -> None:
    for (label, rows), marker in zip(lines.items(), cycle(_MARKERS)):
        measured = [row for row in rows if getattr(row, metric) is not None]
        sizes = [row.ngrams for row in measured]
        axes.plot(sizes, [getattr(row, metric) for row in measured], marker=marker, label=label)
    axes.set(xscale="log", xlabel="n-grams", title=_PANELS[metric])
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
