"""Consensus states matched, draw by draw, to the labels that stand for them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import dask.array as da
import numpy as np
import xarray as xr
from dask import delayed

from dihmm_xr.posterior.blocks import as_samples, count_labels, each_block, mean_over_samples
from dihmm_xr.posterior.clustering import connection, of_own_state
from dihmm_xr.posterior.psychometrics import (
    classify,
    curves,
    logistic,
    single_output,
    why_no_types,
)
from dihmm_xr.schema.states import STATES, UNASSIGNED, WEIGHT
from dihmm_xr.schema.variable import labelled
from dihmm_xr.settings.states import StateSettings


@dataclass(frozen=True)
class Cells:
    """The (session, state) pairs that hold trials. Most pairs hold none, and cost nothing."""

    session: np.ndarray
    state: np.ndarray
    size: np.ndarray
    of_trial: np.ndarray

    @classmethod
    def find(cls, trial_session: np.ndarray, trial_state: np.ndarray) -> Self:
        """Find them, with sessions from 0; a session's unassigned trials make a cell too."""
        width = int(trial_state.max()) + 1
        keys, of_trial, size = np.unique(
            trial_session * width + trial_state, return_inverse=True, return_counts=True
        )
        return cls(keys // width, keys % width, size, of_trial)

    @property
    def grid(self) -> tuple[int, int]:
        """The numbers of sessions and of states."""
        return int(self.session.max()) + 1, int(self.state.max())

    def spread(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """Turn (any, cell, ...) into (any, session, state, ...)."""
        table = np.full((len(values), *self.grid, *values.shape[2:]), fill, values.dtype)
        assigned = self.state != UNASSIGNED
        table[:, self.session[assigned], self.state[assigned] - 1] = values[:, assigned]
        return table


def match_states(
    trials: xr.Dataset,
    posterior: xr.Dataset,
    trial_state: np.ndarray,
    members: np.ndarray,
    core: np.ndarray,
    settings: StateSettings,
) -> xr.Dataset:
    """Describe given states lazily: everything in the group `states`.

    Parameters
    ----------
    trials, posterior
        One animal's groups.
    trial_state
        Each trial's state.
    members, core
        True or false over (chain, draw): the mode's draws, and those that defined its states.
    settings
        For the intervals and the types.
    """
    cells = Cells.find(trials["trial_session"].values.astype(int) - 1, trial_state)
    labels, weights = as_samples(posterior["trial_label"]), as_samples(posterior["weights"])
    chosen = np.flatnonzero(members)
    counts = _count_in_cells(labels[chosen], cells, weights.shape[1])
    shape = (len(cells.size), *weights.shape[3:])
    matched = each_block(_match, counts, weights[chosen], shape=shape, dtype="float32", cells=cells)
    table = (len(trial_state), cells.grid[1])
    values = {
        "trial_state": trial_state,
        **_consistency(labels[np.flatnonzero(core)], trial_state, table),
        "p_state": mean_over_samples(
            _count_matches, labels[chosen], counts, shape=table, cells=cells
        ),
        "p_right": _p_right(trials, posterior),
        "share": _shares(cells),
        "weights": _spread(matched, cells),
        **_summaries(matched, cells, trials, settings.interval),
    }
    states = labelled(STATES, values, _coords(trials, posterior, members, cells))
    states.attrs = {"n_states": cells.grid[1], "interval": settings.interval}
    if reason := why_no_types(trials):
        return states.assign_attrs(types_omitted=reason)
    return states.assign(classify(states, trials, settings.type_thresholds))


def _coords(
    trials: xr.Dataset, posterior: xr.Dataset, members: np.ndarray, cells: Cells
) -> dict[str, Any]:
    chain, draw = np.nonzero(members)
    dims = [dim for dim in ("trial", "session", "feature", "stimulus") if dim in trials.dims]
    return {dim: trials[dim].values for dim in dims} | {
        "state": np.arange(1, cells.grid[1] + 1),
        "sample": np.arange(len(chain)),
        "chain": ("sample", posterior["chain"].values[chain]),
        "draw": ("sample", posterior["draw"].values[draw]),
    }


def _count_in_cells(labels: da.Array, cells: Cells, num_labels: int) -> da.Array:
    return each_block(
        count_labels,
        labels,
        shape=(len(cells.size), num_labels),
        dtype="int32",
        group=cells.of_trial,
        num_groups=len(cells.size),
        num_labels=num_labels,
    )


def _match(counts: np.ndarray, weights: np.ndarray, cells: Cells) -> np.ndarray:
    """Over (sample, cell, ...), the weights of the label that holds most of the cell's trials."""
    return weights[np.arange(len(counts))[:, None], counts.argmax(axis=2), cells.session]


def _count_matches(labels: np.ndarray, counts: np.ndarray, cells: Cells) -> np.ndarray:
    """Over (trial, state), in how many draws the trial's label stands for the state.

    A label stands for the state whose set of trials is most like its own, by their cosine. A
    plain majority would hand a small state to its neighbour whenever a draw stretches it.
    """
    in_state = (np.arange(cells.grid[1] + 1)[:, None] == cells.state).astype(float)
    overlap = in_state @ counts
    label_state = (overlap**2 / np.maximum(in_state @ cells.size, 1)[:, None]).argmax(axis=1)
    # Labels come in long runs, so count only where the state changes, and add up afterwards.
    sample, before = np.nonzero(labels[:, 1:] != labels[:, :-1])
    changes = np.zeros((labels.shape[1], len(in_state)))
    np.add.at(changes[0], label_state[np.arange(len(labels)), labels[:, 0]], 1)
    np.add.at(changes, (before + 1, label_state[sample, labels[sample, before + 1]]), 1)
    np.add.at(changes, (before + 1, label_state[sample, labels[sample, before]]), -1)
    return changes.cumsum(axis=0)[:, 1:]


def _consistency(
    core_labels: da.Array, trial_state: np.ndarray, shape: tuple[int, int]
) -> dict[str, da.Array]:
    table = delayed(connection)(core_labels, trial_state)
    return {
        "consistency": da.from_delayed(delayed(of_own_state)(table, trial_state), shape[:1], "f4"),
        "connection": da.from_delayed(table, shape, "f4"),
    }


def _p_right(trials: xr.Dataset, posterior: xr.Dataset) -> da.Array:
    """It does not depend on labels or modes, so it is the mean over every draw."""
    return mean_over_samples(
        _sum_probabilities,
        as_samples(posterior["trial_label"]),
        as_samples(single_output(posterior["weights"])),
        shape=(trials.sizes["trial"],),
        features=trials["features"].values.astype(np.float32),
        session_ends=np.cumsum(np.bincount(trials["trial_session"].values)[1:]),
    )


def _sum_probabilities(
    labels: np.ndarray, weights: np.ndarray, features: np.ndarray, session_ends: np.ndarray
) -> np.ndarray:
    totals = np.empty(labels.shape[1])
    for session, (start, end) in enumerate(pairwise([0, *session_ends])):
        # A session uses a few of the labels, so work out those alone.
        sample, label = np.nonzero(~np.isnan(weights[:, :, session, 0]))
        probability = logistic(weights[sample, label, session] @ features[start:end].T)
        holds = labels[sample, start:end] == label[:, None].astype(labels.dtype)
        totals[start:end] = (probability * holds).sum(axis=0)
    return totals


def _shares(cells: Cells) -> np.ndarray:
    session_size = np.bincount(cells.session, cells.size)
    return cells.spread((cells.size / session_size[cells.session])[None], fill=0)[0]


def _spread(by_cell: da.Array, cells: Cells) -> da.Array:
    shape = (*cells.grid, *by_cell.shape[2:])
    return each_block(cells.spread, by_cell, shape=shape, dtype="float32")


def _summaries(
    matched: da.Array, cells: Cells, trials: xr.Dataset, interval: float
) -> dict[str, da.Array]:
    draws = {"weights": matched}
    if "curve_features" in trials:
        weights = xr.DataArray(matched, dims=("sample", "cell", *WEIGHT))
        draws["curve"] = curves(single_output(weights), trials).data
    summaries = {}
    for name, array in draws.items():
        found = delayed(_mean_and_interval)(array, interval)
        by_cell = da.from_delayed(found, (3, *array.shape[1:]), "float32")
        for end, values in zip(("mean", "lower", "upper"), _spread(by_cell, cells), strict=True):
            summaries[f"{name}_{end}"] = values
    return summaries


def _mean_and_interval(draws: np.ndarray, interval: float) -> np.ndarray:
    ends = np.quantile(draws, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
    return np.stack([draws.mean(axis=0, dtype=float), *ends]).astype(np.float32)
