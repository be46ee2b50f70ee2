"""Consensus states: sets of trials that keep sharing a label."""

import dask.array as da
import numpy as np
import xarray as xr
from dask import delayed

from dihmm_xr.errors import InputError
from dihmm_xr.posterior.arguments import Source, as_attrs, group_with, labels_behind, settings_of
from dihmm_xr.posterior.blocks import as_samples, count_labels
from dihmm_xr.posterior.linkage import consensus, distinct_patterns
from dihmm_xr.posterior.modes import find_modes
from dihmm_xr.schema.draws import DRAW
from dihmm_xr.schema.states import STATES, UNASSIGNED
from dihmm_xr.schema.variable import labelled
from dihmm_xr.settings.states import StateSettings


def cluster_states(
    animal: Source, *, mode: int = 1, draws: xr.DataArray | None = None, cut: float | None = None
) -> xr.Dataset:
    """Cluster an animal's trials into states by complete linkage on one minus co-occupancy.

    Parameters
    ----------
    animal
        `study[name]` or its `posterior` group; or the result of `cooccupancy`, `pca` or
        `find_modes`, whose modes then replace those of the fit.
    mode
        The mode whose core defines the states, from 1 for the leading one.
    draws
        Your own draws instead: true or false over (chain, draw), lazy or not.
    cut
        The greatest distance between two trials of one state; by default as in the fit.

    Returns
    -------
    xarray.Dataset
        Lazy `trial_state(trial)`, from 1 by first appearance and 0 for unassigned trials, and
        `consistency(trial)`, the mean co-occupancy with the other trials of the same state.
    """
    if (labels := labels_behind(animal)) is None:
        raise InputError(
            f"Found no `trial_label` behind this {type(animal).__name__}. Pass one animal, as "
            "study[name] gives it, or the whole result of cooccupancy, pca or find_modes."
        )
    settings = settings_of(animal, cut=cut)
    if draws is None:
        modes = group_with(animal, "core_mode") or find_modes(animal)
        check_mode(mode, modes.sizes.get("mode"))
        draws = modes["core_mode"] == mode
    chosen = as_samples(labels)[as_samples(as_mask(draws, labels))]
    state, consistency = delayed(_cluster, nout=2)(chosen, settings)
    shape = (labels.sizes["trial"],)
    return labelled(
        STATES,
        {
            "trial_state": da.from_delayed(state, shape, "int16"),
            "consistency": da.from_delayed(consistency, shape, "float32"),
        },
        {"trial": labels["trial"].values},
    ).assign_attrs(as_attrs(settings))


def check_mode(mode: int, num_modes: int | None, animal: str = "") -> None:
    """Refuse a mode that the animal is known not to have."""
    if num_modes is not None and not (np.isscalar(mode) and mode in range(1, num_modes + 1)):
        whose = f"Animal {animal!r}: " if animal else ""
        raise InputError(f"{whose}There is no mode {mode!r}: choose one from 1 to {num_modes}.")


def as_mask(draws: xr.DataArray, like: xr.DataArray) -> xr.DataArray:
    """Spread a choice of draws, or of whole chains, over all of `like`'s (chain, draw)."""
    if not isinstance(draws, xr.DataArray) or draws.dtype != bool or set(draws.dims) - set(DRAW):
        raise InputError(
            "`draws` must be a DataArray of true and false over chain and draw, "
            'such as study[name]["cooccupancy/score"].sel(component=1) > 0.'
        )
    everything = xr.DataArray(True).expand_dims({dim: like[dim].values for dim in DRAW})
    return everything & draws.reset_coords(drop=True).reindex_like(everything, fill_value=False)


def connection(labels: np.ndarray, trial_state: np.ndarray) -> np.ndarray:
    """Each trial's mean co-occupancy with the other trials of each state, over (trial, state)."""
    num_states = int(trial_state.max())
    counts = count_labels(labels, trial_state, num_states + 1, int(labels.max()) + 1)[:, 1:]
    patterns, trial_pattern = distinct_patterns(labels)
    together = np.zeros((patterns.shape[1], num_states))
    for sample_counts, pattern_label in zip(counts, patterns, strict=True):
        together += sample_counts.T.astype(float).take(pattern_label, axis=0)
    own = trial_state[:, None] == np.arange(1, num_states + 1)
    others = own.sum(axis=0) - own
    shared = together[trial_pattern] / len(labels) - own
    return np.divide(shared, others, out=np.ones(own.shape), where=others > 0).astype(np.float32)


def of_own_state(table: np.ndarray, trial_state: np.ndarray) -> np.ndarray:
    """Each trial's entry, in a table over (trial, state), for its own state; NaN if it has none."""
    assigned = np.flatnonzero(trial_state != UNASSIGNED)
    entries = np.full(len(trial_state), np.nan, np.float32)
    entries[assigned] = table[assigned, trial_state[assigned] - 1]
    return entries


def _cluster(labels: np.ndarray, settings: StateSettings) -> tuple[np.ndarray, np.ndarray]:
    if len(labels) == 0:
        raise InputError("No draw was chosen, or is in that mode, so there is nothing to cluster.")
    state = consensus(labels, settings)
    return state, of_own_state(connection(labels, state), state)
