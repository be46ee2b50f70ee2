"""An animal's whole training: the paper's Fig. 2, and its states' weights."""

from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr

from dihmm_xr.plots import colours
from dihmm_xr.plots.axes import counting_axis, seen_levels, stimulus_axis
from dihmm_xr.plots.marks import Axis, Figure, Mark, Panel, around, boxes, in_rows, rules, strokes
from dihmm_xr.posterior.psychometrics import single_output
from dihmm_xr.posterior.sessions import knows_answers, summarise_sessions

WIDTH, CURVE_WIDTH, LANE_HEIGHT = 680, 190, 64
# The part of a lane that a share or a probability of 1 fills.
FILL = 0.78
SHADES = 4
# A few trials of a session still get a bar that can be seen.
LEAST_BAR = 0.03
MOST_LABELLED_SESSIONS = 100


def overview(trials: xr.Dataset, states: xr.Dataset) -> Figure:
    """Performance and stage by session, above a lane for each state: its share, and its curves."""
    sessions = counting_axis("Session", states.sizes["session"])
    lanes = [_share_panel(states, sessions)]
    if "curve_mean" in states:
        lanes.append(_curve_panel(states, *seen_levels(trials)))
    return [[_performance_panel(trials, states, sessions)], lanes]


def weights(states: xr.Dataset) -> Figure:
    """A panel for each feature: every state's weight by session, with its credible interval."""
    ends = [single_output(states[f"weights_{end}"]).values for end in ("lower", "mean", "upper")]
    sessions = counting_axis("Session", states.sizes["session"], most_ticks=10)
    x, panels = _side_by_side(states["share"].values > 0), []
    for index, feature in enumerate(states["feature"].values):
        lower, mean, upper = (end[..., index] for end in ends)
        marks = [rules([0], sessions.limits, colours.RULE)]
        for state in states["state"].values:
            marks += _weight_path(state, *(end[:, state - 1] for end in (x, lower, mean, upper)))
        weight = Axis("Weight", around(np.append([lower, upper], 0)))
        panels.append(Panel(sessions, weight, 435, 150, marks, str(feature), linked=True))
    return in_rows(panels, 2)


def _performance_panel(trials: xr.Dataset, states: xr.Dataset, sessions: Axis) -> Panel:
    summary = summarise_sessions(trials)
    label, share = "Correct" if knows_answers(trials) else "Rewarded", summary["accuracy"].values
    if np.isnan(share).all():
        label, share = "Right choices", summary["rightward"].values
    numbers = summary["session"].values
    notes = [
        f"Session {number} (id {name}): {size:,} trials"
        for number, name, size in zip(
            numbers, summary["session_id"].values, summary["n_trials"].values, strict=True
        )
    ]
    marks = [
        *_stage_marks(states),
        rules([0.5], sessions.limits, "#bbbbbb"),
        Mark("line", numbers, share),
        Mark("dots", numbers, share, text=notes, size=6 if len(numbers) < 100 else 2),
        *_new_stimulus_marks(trials),
    ]
    y = Axis(label, (0, 1.2), [(0, "0"), (0.5, "0.5"), (1, "1")])
    return Panel(Axis("", sessions.limits, sessions.ticks), y, WIDTH, 130, marks, linked=True)


def _stage_marks(states: xr.Dataset) -> Iterator[Mark]:
    for stage in np.unique(states["stage"]) if "stage" in states else ():
        numbers = states["session"].values[states["stage"].values == stage]
        middle, wide = numbers.mean(keepdims=True), len(numbers) > states.sizes["session"] / 14
        yield boxes(middle, len(numbers), 0, 1.2, colours.STAGES[stage])
        yield Mark("text", middle, [1.1], text=[f"Stage {stage}" if wide else f"{stage}"], size=12)


def _new_stimulus_marks(trials: xr.Dataset) -> Iterator[Mark]:
    """A square under each session that brings a weaker stimulus, if they come in levels."""
    if "stimulus" not in trials.coords:
        return
    shown = trials["trial_stimulus"].values
    if not np.isin(shown[np.isfinite(shown)], trials["stimulus"].values).all():
        return
    sizes, first = np.unique(np.abs(shown), return_index=True)
    arrival = np.where(np.isfinite(sizes), trials["trial_session"].values[first], 1)
    if later := sorted(set(arrival) - {1}):
        notes = [f"New: {', '.join(f'{s:.3g}' for s in sizes[arrival == n][::-1])}" for n in later]
        bottom = np.full(len(later), 0.09)
        yield Mark("dots", later, bottom, colours.GREY, text=notes, size=7, marker="square")
        # Above the first square, but clear of the panel's edges.
        count = int(trials["trial_session"].values[-1])
        middle = np.clip([later[0]], 0.5 + 0.07 * count, 0.5 + 0.93 * count)
        yield Mark("text", middle, [0.21], colours.GREY, text=["New stimulus"], size=11)


def _lanes(states: xr.Dataset) -> np.ndarray:
    """The floor of each state's lane: the first state is at the top."""
    return np.arange(states.sizes["state"])[::-1]


def _shades(state: int, used: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
    """A state's sessions in a few groups, the later ones darker."""
    groups = np.array_split(used, min(len(used), SHADES))
    for group, strength in zip(groups, np.linspace(1, 0.5, len(groups))[::-1], strict=True):
        yield group, colours.tint(colours.series(state), strength)


def _share_panel(states: xr.Dataset, sessions: Axis) -> Panel:
    floors, shares = _lanes(states), states["share"].values
    marks = [rules(floors, sessions.limits, colours.RULE)]
    for state, floor, share in zip(states["state"].values, floors, shares.T, strict=True):
        used = np.flatnonzero(share)
        marks += [
            boxes(group + 1, 0.9, floor, floor + FILL * share[group].clip(LEAST_BAR), colour)
            for group, colour in _shades(state, used)
        ]
    label = "Share of the session"
    if "type" in states and len(shares) <= MOST_LABELLED_SESSIONS:
        label += " (digit: type)"
        session, lane = np.nonzero(shares)
        types = [f"{kind:.0f}" for kind in states["type"].values[session, lane]]
        above = floors[lane] + FILL * shares[session, lane] + 0.1
        marks.append(Mark("text", session + 1, above, colours.GREY, text=types, size=10))
    names = [(floor + FILL / 2, f"State {state}") for state, floor in enumerate(floors, start=1)]
    y, height = _lane_axis(label, names, len(floors))
    return Panel(sessions, y, WIDTH, height, marks, linked=True)


def _curve_panel(states: xr.Dataset, levels: np.ndarray, arrival: np.ndarray) -> Panel:
    floors, x = _lanes(states), stimulus_axis(levels, most_ticks=5)
    lower, mean, upper = (
        floors[:, None] + FILL * states[f"curve_{end}"].sel(stimulus=levels).values
        for end in ("lower", "mean", "upper")
    )
    marks = [rules(floors[:, None] + FILL * np.array([0, 0.5, 1]), x.limits, colours.RULE)]
    for lane, state in enumerate(states["state"].values):
        used = np.flatnonzero(states["share"].values[:, lane])
        # Bands for every session would hide each other: the first and the last show the drift.
        for session in np.unique(used[[0, -1]]):
            at, bottom, top = _as_met([session], arrival, lower[:, lane], upper[:, lane])
            marks.append(Mark("band", at, bottom, colours.series(state), top=top, alpha=0.16))
        for group, colour in _shades(state, used):
            at, height = _as_met(group, arrival, mean[:, lane])
            marks.append(Mark("line", at, height, colour))
    ticks = [(floor + FILL * p, f"{p}") for floor in floors for p in (0, 1)]
    y, pixels = _lane_axis("P(right)", ticks, len(floors))
    return Panel(x, y, CURVE_WIDTH, pixels, marks)


def _as_met(sessions: Iterable[int], arrival: np.ndarray, *curves: np.ndarray) -> np.ndarray:
    """These sessions' curves as strokes, through the levels that the animal had met by then.

    At the others a curve has no data behind it, and shows little but the prior.
    """
    points, gap = [], np.full((1 + len(curves), 1), np.nan)
    for session in sessions:
        met = np.flatnonzero(arrival <= session + 1)
        points += [np.array([met, *(curve[session, met] for curve in curves)]), gap]
    return np.concatenate(points[:-1], axis=1)


def _lane_axis(label: str, ticks: list[tuple[float, str]], count: int) -> tuple[Axis, int]:
    """The axis and its height, which is enough for the label however few the lanes."""
    return Axis(label, (-0.08, max(count, 1)), ticks), max(LANE_HEIGHT * count, 210)


def _side_by_side(used: np.ndarray) -> np.ndarray:
    """Over (session, state), places that keep the intervals of a session's states apart."""
    count = np.maximum(used.sum(axis=1, keepdims=True), 1)
    offset = (used.cumsum(axis=1) - 0.5) / count - 0.5
    return np.arange(1, len(used) + 1)[:, None] + 0.6 * offset


def _weight_path(
    state: int, x: np.ndarray, lower: np.ndarray, mean: np.ndarray, upper: np.ndarray
) -> list[Mark]:
    used, colour = np.flatnonzero(np.isfinite(mean)), colours.series(state)
    notes = [
        f"State {state}, session {at + 1}: {mean[at]:.2f} ({lower[at]:.2f} to {upper[at]:.2f})"
        for at in used
    ]
    bar_x, bar_y = strokes(x[used, None], np.column_stack([lower, upper])[used])
    return [
        Mark("line", bar_x, bar_y, colour, size=2.5, alpha=0.35),
        Mark("line", x, mean, colour),
        Mark("dots", x[used], mean[used], colour, text=notes, size=5, label=f"State {state}"),
    ]
