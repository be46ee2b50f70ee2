"""`fit` and `load`: from trials to context fits, kept in a store if one is named."""

import hashlib
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from dihmm_xr.context import wording
from dihmm_xr.context.choices import Choices, read_animals, rewards_of
from dihmm_xr.context.estimation import fit_animal
from dihmm_xr.context.likelihood import Filter
from dihmm_xr.context.models import agent_priors
from dihmm_xr.errors import InputError
from dihmm_xr.sampling.cluster import map_tasks
from dihmm_xr.schema.trials import JOIN_KEYS, TRIALS
from dihmm_xr.schema.variable import labelled
from dihmm_xr.settings import Settings
from dihmm_xr.settings.context import check_felt_reward
from dihmm_xr.store import create_store, open_store
from dihmm_xr.store.contexts import find_context, lease_context, write_context
from dihmm_xr.store.files import Location
from dihmm_xr.store.leases import Writer
from dihmm_xr.store.names import path_parts

if TYPE_CHECKING:
    from distributed import Client

MIN_CHOICES = 20

type Animals = dict[str, xr.Dataset]


def fit(
    trials: Any,
    store: Location | None = None,
    settings: Settings | str | os.PathLike[str] | None = None,
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    update: bool = False,
    progress: bool = True,
    **changes: Any,
) -> xr.Dataset:
    """Fit the context agent to each animal, and compare it with two simpler learners.

    Parameters
    ----------
    trials
        What `read_trials` returns or reads, or runs of `simulate`. It needs rewards or answers.
    store
        Where to keep each fit as it ends, beside any diHMM fit. The same call again fits only
        what is missing. Without a store nothing is written.
    settings
        A `Settings`, or the path of a TOML file.
    client, workers
        A Dask client, or the size of a local cluster. Each animal takes one worker.
    update
        Replace stored context fits whose trials or settings have changed, instead of refusing.
    progress
        Write lines of progress to standard error.
    **changes
        Single settings, such as ``seed=1``, ``particles=2048`` or ``fixed={"lapse": 0}``.

    Returns
    -------
    xarray.Dataset
        Over `animal`: each parameter's `estimate`, `lower`, `upper`, `finding` and `draws`; each
        model's held-out `score`; and each trial's `p_change` and `context`, with its join keys.
        Animals with fewer trials are padded with NaN. `describe` and `dx.plot` take it.

    Examples
    --------
    >>> result = fit("bandit.csv", "stores/bandit.zarr", seed=1)  # doctest: +SKIP
    """
    settings = Settings.load(settings, **changes)
    animals = _fittable(trials, settings, progress)
    fits: Animals = {}
    with ExitStack() as stack:
        save = None if store is None else _claim(stack, store, animals, settings, update, fits)
        names = [name for name in animals if name not in fits]
        names.sort(key=lambda name: -animals[name].sizes["trial"])
        shared = (settings.context, settings.sampler.seed, progress)

        def keep(index: int, fitted: xr.Dataset) -> None:
            name = names[index]
            fits[name] = _completed(name, fitted, animals[name], settings)
            if save is not None:
                save(name, fits[name])

        tasks = [(name, animals[name], *shared) for name in names]
        cluster: dict[str, Any] = {"client": client, "workers": workers, "progress": progress}
        map_tasks(fit_animal, tasks, label="animals", warm_up=_compile, done=keep, **cluster)
    return _joined({name: fits[name] for name in animals})


def load(store: Location, animal: str | Iterable[str] | None = None) -> xr.Dataset:
    """Read the context fits of a store.

    Parameters
    ----------
    store
        A path or a URL.
    animal
        A name or several; by default every animal that has a context fit.

    Returns
    -------
    xarray.Dataset
        As `fit` returned it.
    """
    opened = open_store(store)
    if animal is None:
        animal = sorted(filter(opened.has_context, opened.parts))
    if not (names := [animal] if isinstance(animal, str) else list(animal)):
        raise InputError(f"{opened.location} has no context fit. `dihmm context fit` makes one.")
    return _joined({name: opened.load_context(name) for name in names})


def _fittable(trials: Any, settings: Settings, progress: bool) -> Animals:
    """What the fit reads of each animal that has enough choices."""
    animals, short = {}, []
    for name, own in read_animals(trials, settings):
        choices = Choices.of(own)
        if np.isfinite(choices.reward).sum() < MIN_CHOICES:
            short.append(repr(name))
            continue
        scale = settings.context.fixed.get(
            "reward_scale", agent_priors(choices)["reward_scale"].low
        )
        check_felt_reward(scale * choices.largest_reward)
        values = {key: own[key].to_numpy() for key in ("choice", "trial_session", *JOIN_KEYS)}
        coords = {dim: own[dim].to_numpy() for dim in ("trial", "option") if dim in own.coords}
        animals[name] = labelled(TRIALS, values | {"reward": rewards_of(own)}, coords)
    reason = f"fewer than {MIN_CHOICES} choices with a known outcome: {', '.join(short[:10])}"
    reason += ", ..." if len(short) > 10 else "."
    if not animals:
        raise InputError(f"Every animal has {reason}")
    if short and progress:
        print(f"Left out, with {reason}", file=sys.stderr)
    elif short:
        warnings.warn(f"Left out, with {reason}", stacklevel=3)
    return animals


def _claim(
    stack: ExitStack,
    location: Location,
    animals: Animals,
    settings: Settings,
    update: bool,
    kept: Animals,
) -> Callable[[str, xr.Dataset], None]:
    """Lease the animals, put the stored fits that are still right in `kept`, and return a saver."""
    store = create_store(location, {})
    writer, parts = stack.enter_context(Writer(store.files)), path_parts(animals, store.parts)
    leases = {name: lease_context(writer, parts[name], name) for name in animals}
    store, stale = open_store(location), []
    for name, trials in animals.items():
        if (found := find_context(store.files, parts[name])) is None:
            continue
        if differences := _differences(found[1], _identity(trials, settings)):
            stale.append(f"\n  {name}: {'; '.join(differences)}")
        else:
            kept[name] = store.load_context(name).assign(trials.data_vars)
            if not kept[name].identical(store.load_context(name)):  # The rows have moved.
                write_context(leases[name], kept[name])
    if stale and not update:
        raise InputError(
            f"{store.location} holds context fits of other trials or settings:"
            f"{''.join(stale[:8])}\n"
            "Add --update (update=True in Python) to replace them, or fit into a new store."
        )
    return lambda name, fitted: write_context(leases[name], fitted)


def _identity(trials: xr.Dataset, settings: Settings) -> dict[str, str]:
    """All that a fit depends on, as attributes."""
    read = [trials[name].to_numpy().tolist() for name in ("choice", "reward", "trial_session")]
    digest = hashlib.sha256(json.dumps([*read, trials.sizes.get("option")]).encode()).hexdigest()
    stated = settings.context.model_dump(mode="json") | {"seed": settings.sampler.seed}
    return {"digest": digest[:16], "settings": json.dumps(stated, sort_keys=True)}


def _differences(stored: dict[str, Any], wanted: dict[str, str]) -> list[str]:
    before, now = (json.loads(each.get("settings", "{}")) for each in (stored, wanted))
    found = [
        f"{name} was {before[name]!r} and is now {value!r}"
        for name, value in now.items()
        if before.get(name, value) != value
    ]
    same_trials = stored.get("digest") == wanted["digest"]
    return found if same_trials else [*found, "its choices, rewards or sessions have changed"]


def _completed(name: str, fitted: xr.Dataset, trials: xr.Dataset, settings: Settings) -> xr.Dataset:
    return fitted.merge(trials).assign_attrs(
        _identity(trials, settings),
        analysis="context_fit",
        title=f"{name}: the context agent",
        summary=wording.summary(fitted),
    )


def _joined(fits: Animals) -> xr.Dataset:
    names = pd.Index(list(fits), dtype=object, name="animal")
    joined = xr.concat(list(fits.values()), names, data_vars="all", join="outer")
    shared = joined.attrs if len(fits) == 1 else {"analysis": "context_fit"}
    return joined.drop_attrs(deep=False).assign_attrs(shared, title="The context agent")


def _compile() -> None:
    choices = Choices(np.zeros(1, np.int64), np.ones(1), np.ones(1), 2)
    Filter(choices).log_chances(dict.fromkeys(agent_priors(choices), 0.5), 16, 0)
