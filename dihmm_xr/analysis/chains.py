"""An animal's states, found anew from some of its chains."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from dihmm_xr.posterior.aggregate import IN_THIS_THREAD
from dihmm_xr.posterior.arguments import settings_of
from dihmm_xr.posterior.linkage import consensus
from dihmm_xr.posterior.matching import match_states
from dihmm_xr.posterior.modes import find_modes
from dihmm_xr.schema.draws import EXTRAS


def states_of_chains(
    trials: xr.Dataset, posterior: xr.Dataset, modes: xr.Dataset, chains: Sequence[int]
) -> xr.Dataset:
    """The lazy `states` that a fit of these chains alone would have stored.

    Of the group `modes` only the binned shares are used, which depend on no other chain.
    """
    settings, kept = settings_of(modes), {"chain": sorted(chains)}
    found = find_modes(modes[["shares"]].sel(kept).compute()).compute(**IN_THIS_THREAD)
    members, core = (found[name].values == 1 for name in ("draw_mode", "core_mode"))
    draws = posterior[["trial_label", "weights", *posterior.keys() & EXTRAS]].sel(kept).compute()
    trial_state = consensus(np.asarray(draws["trial_label"])[core], settings)
    states = match_states(trials, draws, trial_state, members, core, settings)
    return states.assign_attrs(mode_share=float(members.mean()))
