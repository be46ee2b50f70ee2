"""Figures drawn with hvplot, on its Bokeh or Matplotlib backend."""

from typing import Any

import holoviews as hv
import hvplot.pandas  # noqa: F401 (it adds DataFrame.hvplot)
import numpy as np
import pandas as pd

from dihmm_xr.plots.marks import Figure, Mark, Panel

# Room for an axis's labels, the same in every panel so that those above each other line up.
AXIS_ROOM = 72


def draw(figure: Figure, title: str) -> hv.Layout:
    """Lay a figure's panels out on a grid."""
    columns, cells = max(map(len, figure)), []
    keyed = _with_legend(figure)
    for row in figure:
        for panel in row:
            # HoloViews links the axes whose dimensions have the same name.
            x = "x" if panel.linked else f"x{len(cells)}"
            cells.append(_panel(panel, x, f"y{len(cells)}", legend=any(panel is k for k in keyed)))
        cells += [hv.Empty() for _ in range(columns - len(row))]
    return hv.Layout(cells).cols(columns).opts(title=_literal(title))


def _with_legend(figure: Figure) -> list[Panel]:
    """Of the panels with the same entries, the last in the first row that has them."""
    by_entries: dict[frozenset[str], Panel] = {}
    for panel in (panel for row in figure for panel in reversed(row)):
        by_entries.setdefault(frozenset(mark.label for mark in panel.marks) - {""}, panel)
    return [panel for entries, panel in by_entries.items() if entries]


def _panel(panel: Panel, x: str, y: str, *, legend: bool) -> hv.Overlay:
    ticks = {"xticks": panel.x.ticks, "yticks": panel.y.ticks}
    options: dict[str, Any] = {name: given for name, given in ticks.items() if given} | {
        "xlabel": panel.x.label,
        "ylabel": panel.y.label,
        "xlim": panel.x.limits,
        "ylim": panel.y.limits,
        "title": _literal(panel.title),
        "show_legend": legend,
        "legend_position": "right",
    }
    if hv.Store.current_backend == "bokeh":
        options |= {"frame_width": panel.width, "frame_height": panel.height}
        options["backend_opts"] = {"plot.min_border_left": AXIS_ROOM}
    else:
        options["aspect"] = panel.width / panel.height
    return hv.Overlay([_element(mark, x, y) for mark in panel.marks]).opts(**options)


def _element(mark: Mark, x: str, y: str) -> hv.Element:
    table = pd.DataFrame({x: np.asarray(mark.x, float), y: np.asarray(mark.y, float)})
    style: dict[str, Any] = {
        "x": x,
        "y": y,
        "color": mark.colour,
        "alpha": mark.alpha,
        "hover": False,
    }
    if mark.kind == "line":
        element = table.hvplot.line(line_width=mark.size, sort_date=False, **style)
    elif mark.kind == "band":
        element = table.assign(top=mark.top).hvplot.area(
            y2="top", line_width=0, stacked=False, **style
        )
    elif mark.kind == "text":
        element = table.assign(text=mark.text).hvplot.labels(
            x,
            y,
            text="text",
            text_color=mark.colour,
            text_font_size=f"{mark.size * 0.75}pt",
            hover=False,
        )
    else:
        if mark.text is not None:
            table = table.assign(note=mark.text)
            style |= {"hover": True, "hover_cols": ["note"], "hover_tooltips": "@note"}
        element = table.hvplot.scatter(s=mark.size**2, marker=mark.marker, **style)
    return element.relabel(mark.label)


def _literal(text: str) -> str:
    """HoloViews would read braces in a title as fields to fill."""
    return text.replace("{", "{{").replace("}", "}}")
