"""A study as CSV tables that join back to the user's rows."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import xarray as xr

from dihmm_xr.posterior.clustering import of_own_state
from dihmm_xr.posterior.psychometrics import single_output
from dihmm_xr.posterior.sessions import summarise_sessions
from dihmm_xr.schema.states import UNASSIGNED
from dihmm_xr.store import Store
from dihmm_xr.study.animal import load_summaries
from dihmm_xr.study.outputs import claim, is_ours
from dihmm_xr.study.selection import animal_names
from dihmm_xr.study.selectors import Selector
from dihmm_xr.study.summary import animal_table
from dihmm_xr.trials import trial_table, write_csv

# Each table's first columns. They also tell an earlier export from a file of the user's.
COLUMNS = {
    "trials": ("session", "trial", "choice", "state", "p_state", "consistency", "p_right"),
    "sessions": ("session", "session_id", "stage", "n_trials", "accuracy", "rightward"),
    "states": (
        "state",
        "session",
        "share",
        "type",
        "feature",
        "mean",
        "lower",
        "upper",
        "reward_rate",
    ),
    "animals": ("fit_id", "n_states", "verdict", "rhat", "ess", "sweeps", "cpu_seconds"),
    "state_map": ("old_state", "new_state", "shared_trials", "successor", "old_fit_id"),
}


def export(store: Store, folder: Path, animal: Selector[str], mode: int) -> list[Path]:
    """Write the tables; see `Study.export`."""
    names = animal_names(store, animal)
    mapped = [name for name in names if mode == 1 and "state_map" in store.records[name].groups]
    paths = {kind: folder / f"{kind}.csv" for kind in COLUMNS if mapped or kind != "state_map"}
    for kind, path in paths.items():
        claim(path, _header(kind), "an earlier export")
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        _write_tables(store, names, mode, Path(scratch), everyone=animal is None)
        for name in mapped:
            _append(_state_map(store, name), Path(scratch), "state_map")
        # An earlier export's map would seem to describe these states.
        if (
            not mapped
            and (old := folder / "state_map.csv").is_file()
            and is_ours(old, _header("state_map"))
        ):
            old.unlink()
        return [Path(scratch, path.name).replace(path) for path in paths.values()]


def _header(kind: str) -> str:
    return ",".join(["animal", *COLUMNS[kind]])


def _write_tables(
    store: Store, names: list[str], mode: int, folder: Path, *, everyone: bool
) -> None:
    """One animal at a time, so that a study of any size fits in memory."""
    animals = animal_table(store, None if everyone else names)
    stored = {name: store.read(name, "trials", dask=False) for name in names}
    # Animals may carry different columns, and the header has to know them all.
    carried = [column for own in stored.values() for column in trial_table(own.head(trial=0), "")]
    for name in names:
        trials, states = stored.pop(name).load(), load_summaries(store, name, mode)
        marks = {"animal": name, "verdict": store.records[name].verdict}
        _append(_trials(name, trials, states).assign(**marks), folder, "trials", carried)
        _append(_sessions(trials, states).assign(**marks), folder, "sessions")
        _append(_states(states).assign(**marks), folder, "states")
        animals.loc[name, ["n_states", "mode_share"]] = states.n_states, states.mode_share
    _append(animals.reset_index(), folder, "animals")


def _append(rows: pd.DataFrame, folder: Path, kind: str, further: Sequence[str] = ()) -> None:
    """Add rows to a table, with an empty column for what they do not have, such as types."""
    columns = list(dict.fromkeys(["animal", *COLUMNS[kind], *further, *rows.columns]))
    table, part = rows.reindex(columns=columns), folder / "part.csv"
    with (folder / f"{kind}.csv").open("ab") as file:
        repeated_header = write_csv(table.head(0), part).stat().st_size if file.tell() else 0
        file.write(write_csv(table, part).read_bytes()[repeated_header:])


def _trials(name: str, trials: xr.Dataset, states: xr.Dataset) -> pd.DataFrame:
    state = states["trial_state"].values
    return trial_table(trials, name).assign(
        state=pd.arrays.IntegerArray(state, state == UNASSIGNED),
        p_state=of_own_state(states["p_state"].values, state),
        consistency=states["consistency"].values,
        p_right=states["p_right"].values,
    )


def _sessions(trials: xr.Dataset, states: xr.Dataset) -> pd.DataFrame:
    table = summarise_sessions(trials).to_dataframe().reset_index()
    return table.assign(stage=states["stage"].values) if "stage" in states else table


def _states(states: xr.Dataset) -> pd.DataFrame:
    ends = {f"weights_{end}": end for end in ("mean", "lower", "upper")}
    names = [name for name in ("share", "type", *ends, "reward_rate") if name in states]
    table = single_output(states[names]).to_dataframe(["state", "session", "feature"])
    table = table[table["share"] > 0].rename(columns=ends).reset_index()
    table = table.astype({"type": "Int8"}) if "type" in table else table
    return table.assign(**{name: states.attrs[name] for name in ("interval", "mode", "mode_share")})


def _state_map(store: Store, name: str) -> pd.DataFrame:
    found = store.load(name, "state_map")
    table = found[["shared_trials", "successor"]].to_dataframe().reset_index()
    table["successor"] = table["successor"] == table["new_state"]
    return table[table["shared_trials"] > 0].assign(animal=name, old_fit_id=found.old_fit_id)
