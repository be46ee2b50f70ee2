"""The arithmetic of the built-in features, on bare arrays."""

import numpy as np
from numpy.typing import ArrayLike

IBL_STEEPNESS = 5.0


def squash(stimulus: ArrayLike, steepness: float) -> np.ndarray:
    """Bring a stimulus of size at most 1 nearer to how strong it looks."""
    return np.tanh(steepness * np.asarray(stimulus)) / np.tanh(steepness)


def trace(events: np.ndarray, starts: np.ndarray, decay: float) -> np.ndarray:
    """The exponential average of the events before each trial; 0 where a session starts.

    It follows h = e h + (1 - e) event, with e = exp(-decay). An infinite decay keeps one event.
    """
    kept = np.exp(-decay)
    lengths = np.diff(starts, append=len(events))
    # All sessions step together, longest first, so those still running are always a prefix.
    rows = starts[np.argsort(-lengths)]
    running = len(rows) - np.cumsum(np.bincount(lengths))[1:-1]
    result, history = np.zeros(len(events)), np.zeros(len(rows))
    for count in running:
        history = kept * history[:count] + (1 - kept) * events[rows[:count]]
        rows = rows[:count] + 1
        result[rows] = history
    return result
