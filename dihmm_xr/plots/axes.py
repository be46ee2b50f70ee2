"""The axes that several figures share."""

import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from dihmm_xr.plots.marks import Axis, Ticks


def counting_axis(label: str, count: int, most_ticks: int = 20) -> Axis:
    """An axis of things that count from 1, with ticks on whole numbers only."""
    locator = MaxNLocator(most_ticks, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    numbers = [int(n) for n in locator.tick_values(0.5, count + 0.5) if 1 <= n <= count]
    return Axis(label, (0.5, count + 0.5), [(number, str(number)) for number in numbers])


def seen_levels(trials: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The study's stimulus levels that this animal met, and the session in which each came."""
    levels, shown = trials["stimulus"].values, trials["trial_stimulus"].values
    known = np.isfinite(shown)
    if not known.any():
        return levels, np.ones(len(levels), int)
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, shown[known])
    seen, first = np.unique(nearest, return_index=True)
    return levels[seen], trials["trial_session"].values[known][first]


def stimulus_axis(levels: np.ndarray, most_ticks: int) -> Axis:
    """Levels lie evenly spaced at 0, 1, ..., as in the paper: the weak ones would crowd at 0."""
    return Axis("Stimulus", (-0.6, len(levels) - 0.4), _symmetric_ticks(levels, most_ticks))


def _symmetric_ticks(levels: np.ndarray, most: int) -> Ticks:
    """About `most` ticks that step inwards from both ends, and mark the middle if there is room."""
    last = len(levels) - 1
    step = next(s for s in range(1, last + 2) if last / s < most)
    if last % step:
        left = np.arange(0, (last - step) / 2 + 1e-9, step, dtype=int)
        middle = [last // 2] if last % 2 == 0 and last // 2 - left[-1] >= step - 1 else []
        shown = sorted({*left, *middle, *(last - left)})
    else:
        shown = list(range(0, last + 1, step))
    return [(int(at), f"{levels[at] + 0:.3g}") for at in shown]
