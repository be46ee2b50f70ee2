"""Slices of a study by animal, session, state and type."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

# Dask loads these on first use, which would make the first slice many times slower than the rest.
import dask.array  # noqa: F401
import distributed  # noqa: F401
import numpy as np
import pandas as pd
import xarray as xr
from pandas.api.types import is_list_like

from dihmm_xr.errors import InputError
from dihmm_xr.posterior.psychometrics import curves, single_output
from dihmm_xr.posterior.sessions import session_ids
from dihmm_xr.schema.states import CELL, UNASSIGNED
from dihmm_xr.store import Store
from dihmm_xr.study.animal import read_matched

type Selector[T] = T | Collection[T] | slice | None

TYPES = np.array([1, 2, 3])


@dataclass(frozen=True)
class Query:
    """What to take of each animal. None takes everything."""

    session: Selector[int] = None
    session_id: Selector[str] = None
    state: Selector[int] = None
    type: Selector[int] = None
    mode: int = 1
    draws: xr.DataArray | None = None


def select(store: Store, animal: Selector[str], query: Query) -> xr.Dataset:
    """A lazy Dataset of the chosen trials and of their states' draws; see `Study.sel`."""
    names = animal_names(store, animal)
    if query.draws is not None and len(names) > 1:
        raise InputError("Your own draws belong to one animal: name it with `animal=`.")
    animals = {
        name: (
            store.read(name, "trials", dask=False),
            read_matched(store, name, query.mode, query.draws),
        )
        for name in names
    }
    _refuse_unknown(query, animals)
    parts = [
        _marked(_select_one(trials, states, query), store, name)
        for name, (trials, states) in animals.items()
    ]
    alone = _is_scalar(animal)
    selection = parts[0] if alone else _stack(parts)
    single = {
        "session": _is_scalar(query.session) or (alone and _is_scalar(query.session_id)),
        "state": _is_scalar(query.state),
    }
    return selection.squeeze([dim for dim in CELL if single[dim] and selection.sizes[dim] == 1])


def animal_names(store: Store, animal: Selector[str]) -> list[str]:
    """The finished animals that a selector stands for; naming any other is an error."""
    if animal is None or isinstance(animal, slice):
        finished = pd.Index([name for name, record in store.records.items() if record.finished])
        ends = _as_text(animal or slice(None))
        names = list(finished[finished.slice_indexer(ends.start, ends.stop, ends.step)])
    else:
        names = _as_text(animal)
    for name in names:
        store.source(name, "states")
    if not names:
        raise InputError(
            f"No finished animal of {store.location} was selected. `dihmm status` lists them all."
        )
    return names


def _select_one(trials: xr.Dataset, states: xr.Dataset, query: Query) -> xr.Dataset:
    sessions = _positions(states["session"].values, query.session)
    if query.session_id is not None:
        named = _named_sessions(session_ids(trials), query.session_id)
        sessions = named[np.isin(named, sessions)]
    at = {"session": sessions, "state": _positions(states["state"].values, query.state)}
    cells = np.zeros((states.sizes["session"], states.sizes["state"]), bool)
    cells[np.ix_(*at.values())] = True
    if query.type is not None:
        cells &= np.isin(states["type"].values, TYPES[_positions(TYPES, query.type)])
        at = _only_with_cells(at, cells, query)
    at["trial"] = _trials_in(trials, states, cells, at["session"], query)
    # Indexing before Dask takes over means that only the chosen part is ever read.
    chosen = _draws_and_trials(trials, states, at)
    if query.type is not None:
        wanted = xr.DataArray(cells, dims=CELL).isel(session=at["session"], state=at["state"])
        in_cells = [name for name in chosen if set(CELL) <= set(chosen[name].dims)]
        chosen = chosen.assign({name: chosen[name].where(wanted) for name in in_cells})
    return chosen


def _only_with_cells(
    at: dict[str, np.ndarray], cells: np.ndarray, query: Query
) -> dict[str, np.ndarray]:
    used = {"session": cells.any(axis=1), "state": cells.any(axis=0)}
    return {
        dim: at[dim] if _is_scalar(getattr(query, dim)) else at[dim][used[dim][at[dim]]]
        for dim in CELL
    }


def _trials_in(
    trials: xr.Dataset, states: xr.Dataset, cells: np.ndarray, sessions: np.ndarray, query: Query
) -> np.ndarray:
    session = trials["trial_session"].values - 1
    if query.state is None and query.type is None:
        return np.flatnonzero(np.isin(session, sessions))
    return np.flatnonzero(
        np.insert(cells, UNASSIGNED, False, axis=1)[session, states["trial_state"].values]
    )


def _draws_and_trials(
    trials: xr.Dataset, states: xr.Dataset, at: dict[str, np.ndarray]
) -> xr.Dataset:
    indexers = {dim: _as_slice_if_possible(positions) for dim, positions in at.items()}
    chosen = _on_dask(single_output(states.isel(indexers)))
    if "curve_features" in trials:
        chosen["curve"] = curves(chosen["weights"], trials)
    # A column of the user's never hides a result, whatever a later release adds to them.
    clashes = {name: f"input_{name}" for name in trials if name in chosen}
    columns = _on_dask(trials.isel(trial=indexers["trial"]).rename(clashes)).variables
    return chosen.assign({name: columns[name] for name in columns if name not in chosen.variables})


def _on_dask(dataset: xr.Dataset) -> xr.Dataset:
    """In one chunk, which quantiles need. A name of our own spares Dask hashing each array."""
    return dataset.chunk(-1, token=uuid.uuid4().hex)


def _as_slice_if_possible(positions: np.ndarray) -> np.ndarray | slice:
    if (np.diff(positions) != 1).any():
        return positions
    return slice(positions[0], positions[-1] + 1) if len(positions) else slice(0, 0)


def _marked(selection: xr.Dataset, store: Store, name: str) -> xr.Dataset:
    """Coordinates, unlike attributes, survive both stacking and arithmetic."""
    return selection.assign_coords(
        animal=name, verdict=store.records[name].verdict, mode_share=selection.attrs["mode_share"]
    )


def _stack(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    # Padding an empty selection gives NumPy arrays, and padding any other splits its chunks.
    padded = [part.chunk(-1) for part in xr.align(*parts, join="outer", copy=False)]
    return xr.concat(
        padded,
        "animal",
        data_vars="all",
        coords=["verdict", "mode_share", "chain", "draw"],
        compat="override",
        join="exact",
        combine_attrs="drop_conflicts",
    )


def _refuse_unknown(query: Query, animals: dict[str, tuple[xr.Dataset, xr.Dataset]]) -> None:
    """A value that none of the animals has is a slip. One that only some lack is padded."""
    owner = f"Animal {next(iter(animals))!r} has no" if len(animals) == 1 else "No animal has"
    for dim in CELL:
        most = max(states.sizes[dim] for _, states in animals.values())
        if unknown := _unknown(getattr(query, dim), range(1, most + 1)):
            raise InputError(f"{owner} {dim} {unknown[0]!r}: {dim}s run from 1 to {most}.")
    if query.session_id is not None:
        known = [label for trials, _ in animals.values() for label in session_ids(trials)]
        if unknown := _unknown(_as_text(query.session_id), known):
            raise InputError(f"{owner} session_id {unknown[0]!r}. They look like {known[0]!r}.")
    if unknown := _unknown(query.type, TYPES.tolist()):
        raise InputError(f"There is no type {unknown[0]!r}: types are 1, 2 and 3.")
    for _, states in animals.values():
        if query.type is not None and "type" not in states:
            raise InputError(f"Cannot select by type. {states.attrs['types_omitted']}")


def _unknown(selector: Selector[Any], known: Sequence[Any]) -> list[Any]:
    if selector is None or isinstance(selector, slice):
        return []
    return [value for value in _as_list(selector) if isinstance(value, bool) or value not in known]


def _positions(numbers: np.ndarray, selector: Selector[int]) -> np.ndarray:
    """Where the chosen ones are among numbers that count from 1. Slices include both ends."""
    if selector is None or isinstance(selector, slice):
        ends = selector or slice(None)
        if not all(isinstance(end, Integral | None) for end in (ends.start, ends.stop, ends.step)):
            raise InputError(
                f"Sessions, states and types are whole numbers, which {ends} does not hold. "
                "Your own labels of sessions go in `session_id`."
            )
        found = pd.Index(numbers).slice_indexer(ends.start, ends.stop, ends.step)
        return np.arange(len(numbers))[found]
    return np.array([number - 1 for number in _as_list(selector) if number <= len(numbers)], int)


def _named_sessions(labels: np.ndarray, selector: Selector[str]) -> np.ndarray:
    wanted, position = _as_text(selector), {label: at for at, label in enumerate(labels)}
    if not isinstance(wanted, slice):
        return np.array([position[label] for label in wanted if label in position], int)
    # Labels need not sort as their sessions do, so a slice runs between two that exist.
    for end in (wanted.start, wanted.stop):
        if end is not None and end not in position:
            raise InputError(
                f"A slice of session_id must begin and end on sessions of each chosen animal, and "
                f"{end!r} is not one. They look like {labels[0]!r}."
            )
    last = position.get(wanted.stop, len(labels) - 1)
    return np.arange(position.get(wanted.start, 0), last + 1, wanted.step)


def _is_scalar(selector: Selector[Any]) -> bool:
    if isinstance(selector, np.ndarray | xr.DataArray):
        return selector.ndim == 0
    return selector is not None and not (isinstance(selector, slice) or is_list_like(selector))


def _as_list(selector: Any) -> list[Any]:
    """The distinct values, as plain Python ones."""
    if isinstance(selector, np.ndarray | np.generic | xr.DataArray):
        selector = np.asarray(selector).tolist()
    return [selector] if _is_scalar(selector) else list(dict.fromkeys(selector))


def _as_text(selector: Any) -> Any:
    """Names are text, also when the user's table had them as numbers."""
    if not isinstance(selector, slice):
        return [str(value) for value in _as_list(selector)]
    start, stop = (end if end is None else str(end) for end in (selector.start, selector.stop))
    return slice(start, stop, selector.step)
