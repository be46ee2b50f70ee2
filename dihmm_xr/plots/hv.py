"""Figures drawn with hvplot, on its Bokeh or Matplotlib backend."""

import math
import uuid
from typing import Any, Self

import holoviews as hv
import hvplot
import numpy as np
import pandas as pd

from dihmm_xr.plots.marks import Figure, Mark, Panel

# Room for an axis's labels, the same in every panel so that those above each other line up.
AXIS_ROOM = 80
LEGEND_ROW = 26
PIXELS_AN_INCH = 80

_MATPLOTLIB_MARKERS = {"circle": "o", "square": "s"}

# Importing hvplot.pandas would switch to Bokeh, even after the user has chosen Matplotlib.
hvplot.extension(hv.Store.current_backend if hv.Store.loaded_backends() else "bokeh")


class _Gap(hv.Empty):
    """An empty cell. HoloViews cannot clone its own, as `options` and saving a picture need."""

    def clone(self, *_: Any, **__: Any) -> Self:
        return self


def draw(figure: Figure, title: str) -> hv.Layout:
    """Lay a figure's panels out on a grid."""
    columns, keyed = max(map(len, figure)), _with_legend(figure)
    cells: list[hv.Overlay | hv.Empty] = []
    shared = _axis_name()
    for row in figure:
        for panel in row:
            x, legend = shared if panel.linked else _axis_name(), any(panel is k for k in keyed)
            cells.append(_panel(panel, x, _axis_name(), legend=legend))
        cells += [_Gap() for _ in range(columns - len(row))]
    layout = hv.Layout(cells).cols(columns).opts(title=_literal(title))
    if _on_bokeh():
        return layout
    # HoloViews scales the whole grid from the size of its widest column.
    inches = (max(panel.width for panel in figure[-1]) + AXIS_ROOM) / PIXELS_AN_INCH
    return layout.opts(sublabel_format="", aspect_weight=1, tight=True, fig_inches=inches)


def _axis_name() -> str:
    """HoloViews and Panel join all axes of one name, also across figures shown together."""
    return f"axis_{uuid.uuid4().hex[:8]}"


def _with_legend(figure: Figure) -> list[Panel]:
    """Of the panels with the same entries, the last in the first row that has them."""
    by_entries: dict[frozenset[str], Panel] = {}
    for panel in (panel for row in figure for panel in reversed(row)):
        by_entries.setdefault(frozenset(mark.label for mark in panel.marks) - {""}, panel)
    return [panel for entries, panel in by_entries.items() if entries]


def _panel(panel: Panel, x: str, y: str, *, legend: bool) -> hv.Overlay:
    entries = sum(bool(mark.label) for mark in panel.marks)
    options: dict[str, Any] = {
        "xticks": panel.x.ticks or 4,
        "yticks": panel.y.ticks or 4,
        "xlabel": panel.x.label,
        "ylabel": panel.y.label,
        "xlim": panel.x.limits,
        "ylim": panel.y.limits,
        "title": _literal(panel.title),
        "show_legend": legend,
        "legend_position": "right",
        "legend_cols": math.ceil(entries / (panel.height // LEGEND_ROW)) or 1,
    }
    if _on_bokeh():
        options |= {"frame_width": panel.width, "frame_height": panel.height}
        options["backend_opts"] = {"plot.min_border_left": AXIS_ROOM, "plot.sizing_mode": None}
    else:
        options["aspect"] = panel.width / panel.height
    return hv.Overlay([_element(mark, x, y) for mark in panel.marks]).opts(**options)


def _element(mark: Mark, x: str, y: str) -> hv.Element:
    table = pd.DataFrame({x: np.asarray(mark.x, float), y: np.asarray(mark.y, float)})
    if mark.kind == "text":
        # hvplot's own labels fail on Matplotlib.
        bokeh = {"text_color": mark.colour, "text_font_size": f"{mark.size}px"}
        font = bokeh if _on_bokeh() else {"color": mark.colour, "size": 0.75 * mark.size}
        return hv.Labels(table.assign(text=mark.text), [x, y], "text").opts(**font)
    style: dict[str, Any] = {"color": mark.colour, "alpha": mark.alpha, "hover": False}
    width = "line_width" if _on_bokeh() else "linewidth"
    if mark.kind == "line":
        element = hvplot.hvPlot(table).line(x, y, **style, **{width: mark.size})
    elif mark.kind == "band":
        style |= {width: 0} if _on_bokeh() else {width: 0, "facecolor": mark.colour}
        element = hvplot.hvPlot(table.assign(top=mark.top)).area(x, y, "top", **style)
    else:
        if mark.text is not None and _on_bokeh():
            table = table.assign(note=mark.text)
            style |= {"hover": True, "hover_cols": ["note"], "hover_tooltips": "@note"}
        marker = mark.marker if _on_bokeh() else _MATPLOTLIB_MARKERS[mark.marker]
        element = hvplot.hvPlot(table).scatter(x, y, s=mark.size**2, marker=marker, **style)
        # hvplot takes the root of a dot's area, as Bokeh wants and Matplotlib does not.
        element = element if _on_bokeh() else element.opts(s=mark.size**2)
    return element.relabel(mark.label)


def _on_bokeh() -> bool:
    return hv.Store.current_backend == "bokeh"


def _literal(text: str) -> str:
    """HoloViews would read braces in a title as fields to fill."""
    return text.replace("{", "{{").replace("}", "}}")
