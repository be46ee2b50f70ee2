"""A figure as plain data: rows of panels, each a list of marks."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dihmm_xr.plots.colours import INK

type Marker = Literal["circle", "square"]
type Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Mark:
    """Something drawn in one colour. NaN breaks a line or a band.

    The pieces of one band must not overlap: HoloViews' Bokeh backend leaves the overlap empty.
    """

    kind: Literal["line", "band", "dots", "text"]
    x: ArrayLike
    y: ArrayLike
    """The lower edge of a band."""
    colour: str = INK
    top: ArrayLike | None = None
    """Its upper edge."""
    text: list[str] | None = None
    """The words of a text, or what a dot says when pointed at."""
    size: float = 1.5
    """In pixels: a line's width, a dot's diameter or a font's height."""
    alpha: float = 1.0
    marker: Marker = "circle"
    label: str = ""
    """Its entry in the legend."""


@dataclass(frozen=True)
class Axis:
    """An axis. Without `ticks` they are chosen when it is drawn."""

    label: str
    limits: tuple[float, float]
    ticks: Ticks | None = None


@dataclass(frozen=True)
class Panel:
    """One pair of axes, with the size of the area between them in pixels."""

    x: Axis
    y: Axis
    width: int
    height: int
    marks: list[Mark] = field(default_factory=list)
    title: str = ""
    linked: bool = False
    """Whether it zooms along x together with the figure's other linked panels."""


type Figure = list[list[Panel]]


def in_rows(panels: list[Panel], per_row: int) -> Figure:
    """Wrap panels into rows."""
    return [panels[start : start + per_row] for start in range(0, len(panels), per_row)]


def strokes(*coordinates: ArrayLike) -> list[np.ndarray]:
    """Join coordinates over (stroke, point) into those of one mark, with NaN between strokes."""
    arrays = np.broadcast_arrays(*(np.atleast_2d(np.asarray(c, float)) for c in coordinates))
    return [np.insert(array, array.shape[1], np.nan, axis=1).ravel()[:-1] for array in arrays]


def boxes(
    centre: np.ndarray,
    width: float,
    bottom: ArrayLike,
    top: ArrayLike,
    colour: str,
    alpha: float = 1,
) -> Mark:
    """Upright rectangles of one width."""
    sides = centre[:, None] + [-width / 2, width / 2]
    x, low, high = strokes(sides, np.reshape(bottom, (-1, 1)), np.reshape(top, (-1, 1)))
    return Mark("band", x, low, colour, top=high, alpha=alpha)


def rules(heights: ArrayLike, limits: tuple[float, float], colour: str) -> Mark:
    """Thin horizontal lines from edge to edge."""
    x, y = strokes(limits, np.reshape(heights, (-1, 1)))
    return Mark("line", x, y, colour, size=1)


def around(values: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    """Limits that leave some room around the finite values, even if they are all the same."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    room = margin * (high - low) or 0.5
    return float(low - room), float(high + room)
