"""One session trial by trial: the paper's Fig. 3."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from dihmm_xr.plots import colours
from dihmm_xr.plots.axes import counting_axis, seen_levels, stimulus_axis
from dihmm_xr.plots.marks import Axis, Figure, Mark, Marker, Panel, strokes
from dihmm_xr.schema.states import UNASSIGNED
from dihmm_xr.schema.trials import LEFT, NONE, RIGHT

WIDTH = 940
# A state with no trial in the session is drawn if some trial is at least this connected to it.
LEAST_CONNECTION = 0.2

_CHOICES: dict[int, tuple[str, str, Marker]] = {
    LEFT: ("Chose left", colours.LEFT_CHOICE, "square"),
    RIGHT: ("Chose right", colours.RIGHT_CHOICE, "circle"),
    NONE: ("No response", "#aaaaaa", "circle"),
}
_SHARE_TICKS = [(0.0, "0"), (0.5, "0.5"), (1.0, "1")]


class SessionFigures:
    """An animal's sessions, with what their figures have in common worked out once."""

    def __init__(self, trials: xr.Dataset, states: xr.Dataset) -> None:
        self.session, self.choice = trials["trial_session"].values, trials["choice"].values
        self.state, self.connection = states["trial_state"].values, states["connection"].values
        self.p_right = None if "stimulus" in trials.coords else states["p_right"].values
        if self.p_right is None:
            levels, _ = seen_levels(trials)
            row = np.interp(trials["trial_stimulus"].values, levels, np.arange(len(levels)))
            # The two choices lie a little apart, so that neither covers the other.
            self.height = row + np.select(
                [self.choice == LEFT, self.choice == RIGHT], [-0.15, 0.15]
            )
            self.choice_axis = stimulus_axis(levels, most_ticks=15)
        else:
            self.height = np.select([self.choice == LEFT, self.choice == RIGHT], [-0.1, 1.1], -0.2)
            self.choice_axis = Axis("P(right)", (-0.28, 1.2), _SHARE_TICKS)

    def __call__(self, session: int) -> Figure:
        """How connected each trial is to each state, above the stimuli and the choices."""
        within = slice(*np.searchsorted(self.session, [session, session + 1]))
        x = counting_axis("Trial of the session", within.stop - within.start, most_ticks=12)
        unlabelled, y = Axis("", x.limits, x.ticks), Axis("Connection", (-0.04, 1.38), _SHARE_TICKS)
        states, choices = list(self._state_marks(within)), list(self._choice_marks(within))
        return [
            [Panel(unlabelled, y, WIDTH, 140, states, linked=True)],
            [Panel(x, self.choice_axis, WIDTH, 190, choices, linked=True)],
        ]

    def _state_marks(self, within: slice) -> Iterator[Mark]:
        state, connection = self.state[within], self.connection[within]
        starts = np.flatnonzero(np.diff(state, prepend=-1))
        runs = np.column_stack([starts, np.append(starts[1:], len(state))]) + 0.5
        near = np.flatnonzero(connection.max(axis=0) >= LEAST_CONNECTION) + 1
        for number in sorted({*state[starts], *near} - {UNASSIGNED}):
            colour = colours.series(number)
            if (own := runs[state[starts] == number]).size:
                x, bottom, top = strokes(own, 1.08, 1.2)
                yield Mark("band", x, bottom, colour, top=top)
            x, y = _corners(connection[:, number - 1])
            yield Mark("line", x, y, colour, size=2.5, label=f"State {number}")
        named = (np.diff(runs).ravel() > len(state) / 80) & (state[starts] != UNASSIGNED)
        if named.any():
            middle, names = runs[named].mean(axis=1), state[starts][named].astype(str).tolist()
            yield Mark("text", middle, np.full(len(middle), 1.3), text=names, size=11)

    def _choice_marks(self, within: slice) -> Iterator[Mark]:
        choice, height = self.choice[within], self.height[within]
        if self.p_right is not None:
            x, y = _corners(self.p_right[within])
            yield Mark("line", x, y, colours.GREY, size=1, label="Model")
        for code, (label, colour, marker) in _CHOICES.items():
            if (at := np.flatnonzero((choice == code) & np.isfinite(height))).size:
                yield Mark("dots", at + 1, height[at], colour, size=4, marker=marker, label=label)


def _corners(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line over the trials, to within a pixel, without the points inside its flat stretches."""
    rounded = np.round(values.astype(float), 2)
    steps = np.diff(rounded) != 0
    at = np.flatnonzero(np.append(True, steps) | np.append(steps, True))
    return np.r_[0.5, at + 1, len(values) + 0.5], np.r_[rounded[0], rounded[at], rounded[-1]]
