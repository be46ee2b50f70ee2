"""The arithmetic of the built-in features, on bare arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

IBL_STEEPNESS = 5.0


def squash(stimulus: ArrayLike, steepness: float) -> np.ndarray:
    """Bring a stimulus of size at most 1 nearer to how strong it looks."""
    return np.tanh(steepness * np.asarray(stimulus)) / np.tanh(steepness)


def remember[T: (float, np.ndarray)](history: T, event: T, kept: Any) -> T:
    """One step of an exponential average that keeps this share of its past."""
    return kept * history + (1 - kept) * event


def lockstep(starts: np.ndarray, length: int) -> Iterator[np.ndarray]:
    """The rows of every session's first trial, then of the second, and so on.

    The longest session comes first, so those still running are always a prefix.
    """
    lengths = np.diff(starts, append=length)
    rows = starts[np.argsort(-lengths, kind="stable")]
    for step, running in enumerate(len(rows) - np.cumsum(np.bincount(lengths))[:-1]):
        yield rows[:running] + step


def trace(events: np.ndarray, starts: np.ndarray, decay: float) -> np.ndarray:
    """The exponential average of the events before each trial; 0 where a session starts.

    It follows h = e h + (1 - e) event, with e = exp(-decay). An infinite decay keeps one event.
    """
    kept, result = np.exp(-decay), np.zeros(events.shape)
    history = np.zeros((len(starts), *events.shape[1:]))
    for rows in lockstep(starts, len(events)):
        result[rows] = history = history[: len(rows)]
        history = remember(history, events[rows], kept)
    return result
