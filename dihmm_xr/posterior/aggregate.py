"""From an animal's draws to its states, with no manual step."""

import numpy as np
import xarray as xr

from dihmm_xr.posterior.arguments import as_attrs
from dihmm_xr.posterior.blocks import as_samples
from dihmm_xr.posterior.clustering import as_mask, check_mode, cluster_states
from dihmm_xr.posterior.components import cooccupancy, pca
from dihmm_xr.posterior.linkage import consensus
from dihmm_xr.posterior.matching import match_states
from dihmm_xr.posterior.modes import find_modes
from dihmm_xr.schema.states import COOCCUPANCY
from dihmm_xr.schema.variable import labelled
from dihmm_xr.settings.states import StateSettings

# `aggregate` is itself a task of the cluster: one core, and one block of draws at a time.
IN_THIS_THREAD = {"scheduler": "synchronous"}


def aggregate(
    trials: xr.Dataset, posterior: xr.Dataset, settings: StateSettings
) -> dict[str, xr.Dataset]:
    """Work out an animal's groups `cooccupancy` and `states`.

    Parameters
    ----------
    trials, posterior
        The animal's groups, lazy or not.
    settings
        How draws become states.

    Returns
    -------
    dict
        The two groups. The matched `weights` stay lazy, to be written block by block.
    """
    modes = _find_all_modes(posterior, settings)
    states = states_of_mode(trials, posterior, modes, 1, settings)
    # Computed all at once, these would make Dask hold every block of labels in memory.
    for names in (
        {"p_right", "p_option"} & set(states),
        ["p_state"],
        ["consistency", "connection"],
        set(states) - {"weights"},
    ):
        states = states.assign(states[list(names)].compute(**IN_THIS_THREAD).data_vars)
    labels_full = float((modes["shares"] > 0).any("bin").all("label").mean())
    return {"cooccupancy": modes, "states": states.assign_attrs(labels_full=labels_full)}


def states_of_mode(
    trials: xr.Dataset, posterior: xr.Dataset, modes: xr.Dataset, mode: int, settings: StateSettings
) -> xr.Dataset:
    """The lazy `states` group of any mode in the `cooccupancy` group. This reads no draws."""
    check_mode(mode, modes.sizes["mode"])
    members, core = (modes[name].values == mode for name in ("draw_mode", "core_mode"))
    trial_state = modes["mode_state"].sel(mode=mode).values
    return match_states(trials, posterior, trial_state, members, core, settings).assign_attrs(
        mode=int(mode),
        n_modes=modes.sizes["mode"],
        mode_share=float(members.mean()),
        core_draws=int(core.sum()),
        small_mode=bool(core.sum() < settings.mode_draws),
    )


def states_of_draws(
    trials: xr.Dataset, posterior: xr.Dataset, draws: xr.DataArray, settings: StateSettings
) -> xr.Dataset:
    """The `states` group of the user's own draws. Clustering runs now, and the rest is lazy."""
    members = as_mask(draws, posterior["trial_label"]).compute()
    clusters = cluster_states(posterior.assign_attrs(as_attrs(settings)), draws=members)
    trial_state, chosen = clusters["trial_state"].values, members.values
    return match_states(trials, posterior, trial_state, chosen, chosen, settings).assign_attrs(
        mode_share=float(chosen.mean()), core_draws=int(chosen.sum())
    )


def _find_all_modes(posterior: xr.Dataset, settings: StateSettings) -> xr.Dataset:
    binned = cooccupancy(posterior.assign_attrs(as_attrs(settings)))
    binned = binned.drop_dims("other_bin").compute(**IN_THIS_THREAD)
    components = pca(binned).compute(**IN_THIS_THREAD)
    modes = find_modes(components).compute(**IN_THIS_THREAD)
    sizes = np.bincount(modes["draw_mode"].values.ravel())[1:]
    numbers, labels = np.arange(1, len(sizes) + 1), as_samples(posterior["trial_label"])
    cores = (labels[np.flatnonzero(modes["core_mode"].values == mode)] for mode in numbers)
    states = np.stack([consensus(core.compute(**IN_THIS_THREAD), settings) for core in cores])
    by_mode = labelled(
        COOCCUPANCY,
        {"mode_share": sizes / sizes.sum(), "mode_state": states},
        {"mode": numbers, "trial": posterior["trial"].values},
    )
    found = {**components.data_vars, **modes.data_vars, **by_mode.data_vars}
    return binned.assign(found).drop_encoding()
