"""Complete linkage of trials on one minus their co-occupancy, without a trial-by-trial matrix.

A trial's *pattern* is its label in each of the chosen draws. Two trials are as far apart as the
number of draws in which their patterns differ, so trials with one pattern are interchangeable.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from dihmm_xr.schema.states import UNASSIGNED
from dihmm_xr.settings.states import StateSettings

# Linkage is quadratic: this many patterns take 200 MB and under a second.
MAX_PATTERNS = 5000


def consensus(labels: np.ndarray, settings: StateSettings) -> np.ndarray:
    """Each trial's state, numbered from 1 by first appearance, from labels over (sample, trial)."""
    return consensus_at(labels, settings, [settings.cut])[0]


def consensus_at(labels: np.ndarray, settings: StateSettings, cuts: Sequence[float]) -> np.ndarray:
    """The same over (cut, trial), from one linkage."""
    patterns, trial_pattern = distinct_patterns(labels)
    if patterns.shape[1] > MAX_PATTERNS:
        patterns, nearest = _thin(patterns, MAX_PATTERNS)
        trial_pattern = nearest[trial_pattern]
    clusters = _complete_linkage(patterns, cuts)
    return np.stack([_as_states(cluster[trial_pattern], settings) for cluster in clusters])


def _as_states(cluster: np.ndarray, settings: StateSettings) -> np.ndarray:
    too_small = min(settings.unassigned_trials, settings.unassigned_share * len(cluster))
    assigned = np.bincount(cluster)[cluster] > too_small
    state = np.full(len(cluster), UNASSIGNED, np.int16)
    state[assigned] = 1 + _by_first_appearance(cluster[assigned])[1]
    return state


def distinct_patterns(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The patterns over (sample, pattern) by first appearance, and which one each trial has."""
    rows = np.ascontiguousarray(labels.T)
    first, trial_pattern = _by_first_appearance(rows.view(f"V{rows[0].nbytes}").ravel())
    return np.ascontiguousarray(labels[:, first]), trial_pattern


def _by_first_appearance(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct value first appears, in order, and each value's rank in that order."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[inverse]


def _complete_linkage(patterns: np.ndarray, cuts: Sequence[float]) -> list[np.ndarray]:
    num_samples, count = patterns.shape
    if count == 1:
        return [np.zeros(1, int)] * len(cuts)
    distances, end = np.empty(count * (count - 1) // 2), 0
    for index, row in enumerate(_distance_rows(patterns, patterns)):
        start, end = end, end + count - index - 1
        distances[start:end] = row[index + 1 :]
    tree = linkage(distances, "complete")
    # Distances are whole numbers of draws; the margin keeps 0.95 * 400 from rounding to 379.
    return [fcluster(tree, cut * num_samples + 1e-6, "distance") for cut in cuts]


def _distance_rows(sources: np.ndarray, targets: np.ndarray) -> Iterator[np.ndarray]:
    """Each source's distances to all targets, in one array that is updated in place.

    Successive patterns differ in a few draws, and only those are compared anew.
    """
    row = np.full(targets.shape[1], len(targets), np.min_scalar_type(len(targets)))
    previous = np.full(len(sources), -1)
    for source in np.ascontiguousarray(sources.T):
        for sample in np.flatnonzero(source != previous):
            row += targets[sample] == previous[sample]
            row -= targets[sample] == source[sample]
        previous = source
        yield row


def _thin(patterns: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Keep `count` patterns at most, and say which of them is nearest to each.

    They are spaced by the distance travelled from pattern to pattern, so a dropped one differs
    from a kept one in a few draws only, and linkage would have joined them among its first steps.
    """
    steps = np.count_nonzero(patterns[:, 1:] != patterns[:, :-1], axis=0)
    # A jump, as between sessions, needs one kept pattern and no more.
    travelled = np.cumsum(np.append(0, np.minimum(steps, max(1, len(patterns) // 20))))
    kept = patterns[:, np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], count)))]
    nearest = np.zeros(patterns.shape[1], int)
    least = np.full(patterns.shape[1], len(patterns), np.min_scalar_type(len(patterns)))
    for index, row in enumerate(_distance_rows(kept, patterns)):
        closer = np.flatnonzero(row < least)
        nearest[closer], least[closer] = index, row[closer]
    return np.ascontiguousarray(kept), nearest
