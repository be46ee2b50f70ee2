"""Small summaries of all animals side by side, cached in the store."""

import numpy as np
import xarray as xr

from dihmm_xr.posterior.psychometrics import single_output
from dihmm_xr.posterior.sessions import SESSION_INPUTS, summarise_sessions
from dihmm_xr.store import Store
from dihmm_xr.study.animal import verdict_of

# Change it whenever the cached variables do.
CACHE_KEY = "summaries-1"

_FROM_STATES = ("share", "type", "reward_rate", "stage", "weights_mean")
_FROM_RECORD = {"n_states": int, "rhat": float, "ess": float, "mode_share": float}


def population(store: Store) -> xr.Dataset:
    """The finished animals over (animal, session, state); see `Study.population`."""
    records = [record for record in store.records.values() if record.finished]
    summaries = _cached_summaries(store, {record.name: record.revision for record in records})
    facts: dict[str, tuple[str, np.ndarray]] = {
        fact: ("animal", np.array([getattr(record, fact) for record in records], kind))
        for fact, kind in _FROM_RECORD.items()
    }
    verdicts = np.array([verdict_of(record) for record in records], object)
    unfinished = {
        name: record.status for name, record in store.records.items() if not record.finished
    }
    return (
        summaries.drop_vars("revision")
        .assign(facts)
        .assign_coords(verdict=("animal", verdicts))
        .assign_attrs({"unfinished": unfinished} if unfinished else {})
    )


def _cached_summaries(store: Store, revisions: dict[str, str]) -> xr.Dataset:
    """Take from the cache the animals that have not changed, and read only the others."""
    if not revisions:
        return xr.Dataset({"revision": ("animal", [])}, {"animal": np.array([], object)})
    cached = store.read_population(CACHE_KEY)
    held = {} if cached is None else cached["revision"].to_series().to_dict()
    if cached is not None and held == revisions:
        return cached
    current = {name for name in revisions if held.get(name) == revisions[name]}
    parts = [_summarise(store, name) for name in revisions if name not in current]
    if cached is not None and current:
        parts.append(cached.sel(animal=list(current)))
    summaries = _side_by_side(parts).sel(animal=list(revisions))
    records = [store.records[name] for name in revisions]
    summaries = summaries.head(
        session=max(record.num_sessions for record in records),
        state=max(record.n_states or 0 for record in records),
    )
    store.write_population(summaries, CACHE_KEY)
    return summaries


def _summarise(store: Store, name: str) -> xr.Dataset:
    states = single_output(store.load(name, "states", _FROM_STATES))
    sessions = summarise_sessions(store.load(name, "trials", SESSION_INPUTS))
    summary = states.drop_attrs(deep=False).assign(sessions.data_vars)
    revision = np.array(store.records[name].revision, object)
    return summary.assign(revision=revision).expand_dims(animal=np.array([name], object))


def _side_by_side(parts: list[xr.Dataset]) -> xr.Dataset:
    # The store keeps text without gaps, so a session that an animal lacks has an empty label.
    return xr.concat(parts, "animal", data_vars="all", join="outer", fill_value={"session_id": ""})
