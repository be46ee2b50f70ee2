"""Whether the chains agree, and where the draws lie."""

import numpy as np
import xarray as xr

from dihmm_xr.plots import colours
from dihmm_xr.plots.marks import Axis, Figure, Mark, Panel, around, in_rows
from dihmm_xr.posterior.blocks import evenly_spaced
from dihmm_xr.schema.draws import MONITORED

# A panel has no more pixels than this for its draws.
TRACE_POINTS, SCATTERED_DRAWS = 200, 1000


def traces(sample_stats: xr.Dataset) -> Figure:
    """Each monitored statistic along the kept draws, with a line for each chain."""
    shown = evenly_spaced(sample_stats.sizes["draw"], TRACE_POINTS)
    x, panels = Axis("Draw", around(shown, margin=0)), []
    for name in (*MONITORED, "labels_used"):
        values = sample_stats[name].values[:, shown]
        marks = [
            Mark("line", shown, trace, colours.chain(chain), size=1, alpha=0.7)
            for chain, trace in enumerate(values)
        ]
        panels.append(Panel(x, _value_axis(values), 174, 90, marks, name, linked=True))
    return in_rows(panels, 4)


def modes(cooccupancy: xr.Dataset) -> Figure:
    """The draws on the principal components: by chain, and by mode with the cores darker."""
    score = cooccupancy["score"].values.reshape(-1, cooccupancy.sizes["component"])
    shown = evenly_spaced(len(score), SCATTERED_DRAWS)
    chain, score = shown // cooccupancy.sizes["draw"], score[shown]
    mode, core = (cooccupancy[name].values.ravel()[shown] for name in ("draw_mode", "core_mode"))
    by_chain = [(chain == n, colours.chain(n), 0.5, "") for n in np.unique(chain)]
    by_mode = []
    for number, share in enumerate(cooccupancy["mode_share"].values, start=1):
        colour, label = colours.series(number), f"Mode {number}: {share:.0%}"
        by_mode += [(mode == number, colour, 0.25, ""), (core == number, colour, 0.9, label)]

    def panel(title: str, groups: list[tuple[np.ndarray, str, float, str]], up: int) -> Panel:
        marks = [
            Mark(
                "dots", score[among, 0], score[among, up], colour, size=4, alpha=alpha, label=label
            )
            for among, colour, alpha, label in groups
            if among.any()
        ]
        x, y = (_component_axis(cooccupancy, score, index) for index in (0, up))
        return Panel(x, y, 262, 220, marks, title)

    ups = range(1, min(3, score.shape[1])) or range(1)
    return [[panel("By chain", by_chain, ups[0]), *(panel("By mode", by_mode, up) for up in ups)]]


def _value_axis(values: np.ndarray) -> Axis:
    small_count = values.dtype.kind == "i" and np.ptp(values) <= 4
    ticks = (
        [(float(n), str(n)) for n in range(values.min(), values.max() + 1)] if small_count else None
    )
    return Axis("", around(values), ticks)


def _component_axis(cooccupancy: xr.Dataset, score: np.ndarray, index: int) -> Axis:
    explained = cooccupancy["explained"].values[index]
    return Axis(f"Component {index + 1} ({explained:.0%})", around(score[:, index]))
