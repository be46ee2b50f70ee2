"""The report: one HTML file that needs no network."""

import base64
import gzip
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr
from bokeh.resources import Resources
from sklearn.metrics import adjusted_rand_score

from dihmm_xr.plots import chains, overview
from dihmm_xr.plots.marks import Mark, Panel
from dihmm_xr.plots.sessions import SessionFigures
from dihmm_xr.posterior import verdicts
from dihmm_xr.posterior.diagnostics import diagnose
from dihmm_xr.posterior.sessions import summarise_sessions
from dihmm_xr.schema.draws import MONITORED
from dihmm_xr.schema.states import UNASSIGNED

# Near the top of every report, which is how one is told from a file of the user's.
SIGNATURE = '<meta name="generator" content="dihmm-xr'


@dataclass(frozen=True)
class Animal:
    """The groups of one animal that the report shows."""

    name: str
    trials: xr.Dataset
    states: xr.Dataset
    cooccupancy: xr.Dataset
    sample_stats: xr.Dataset
    notices: list[str]


def render_report(
    title: str,
    table: pd.DataFrame,
    notices: list[str],
    animals: Iterable[Animal],
    settings: dict[str, Any],
    annotations: list[str],
) -> str:
    """The whole page.

    Parameters
    ----------
    title
        The store's name.
    table
        A row for each animal, finished or not, as in `Study.summary`.
    notices
        What needs the reader's attention.
    animals
        The finished ones; only one at a time needs to be in memory.
    settings
        The fit's, by section.
    annotations
        The columns of `table` that are the user's.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dihmm_xr.plots"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = lambda value, spec="": (
        "" if pd.isna(value) else format(value, spec)
    )
    return environment.get_template("report.html").render(
        title=title,
        version=version("dihmm-xr"),
        rows={
            name: row | {"id": f"animal-{n}"}
            for n, (name, row) in enumerate(table.to_dict("index").items(), 1)
        },
        annotations=annotations,
        notices=notices,
        animals=map(_section, animals),
        settings=settings,
        verdicts=verdicts,
        most_labelled_sessions=overview.MOST_LABELLED_SESSIONS,
        bokeh=Resources("inline", components=["bokeh", "bokeh-api"], log_level="warn").js_raw,
    )


def _section(animal: Animal) -> dict[str, Any]:
    trials, states = animal.trials, animal.states
    sessions, session_figure = summarise_sessions(trials), SessionFigures(trials, states)
    figures = {
        "overview": overview.overview(trials, states),
        "weights": overview.weights(states),
        "sessions": [session_figure(number) for number in sessions["session"].values],
        "traces": chains.traces(animal.sample_stats),
        "modes": chains.modes(animal.cooccupancy),
    }
    share = states["share"].values
    return {
        "name": animal.name,
        "notices": animal.notices,
        "states": states.attrs,
        "has_curves": "curve_mean" in states,
        "unassigned": int((states["trial_state"] == UNASSIGNED).sum()),
        "sessions": [
            {"label": label, "states": np.flatnonzero(row) + 1}
            for label, row in zip(sessions["session_id"].values, share, strict=True)
        ],
        # The session that is most evenly divided between states shows the most.
        "first_shown": int(share.max(axis=1, initial=0).argmin()),
        "statistics": _statistics(animal.sample_stats),
        "modes": _modes(animal.cooccupancy),
        "figures": _packed(figures),
    }


def _statistics(sample_stats: xr.Dataset) -> list[dict[str, Any]]:
    table = diagnose(sample_stats).to_dataframe()
    meanings = [variable.description for variable in MONITORED.values()]
    return table.assign(meaning=meanings).reset_index().to_dict("records")


def _modes(cooccupancy: xr.Dataset) -> list[dict[str, Any]]:
    states, draw_mode = cooccupancy["mode_state"].values, cooccupancy["draw_mode"].values
    return [
        {
            "share": (draw_mode == mode).mean(),
            "core": int((cooccupancy["core_mode"].values == mode).sum()),
            "small": (draw_mode == mode).sum() < cooccupancy.attrs["mode_draws"],
            "chains": f"{(draw_mode == mode).any(axis=1).sum()} of {len(draw_mode)}",
            "n_states": int(state.max()),
            "agreement": adjusted_rand_score(states[0], state),
        }
        for mode, state in enumerate(states, start=1)
    ]


def _packed(figures: dict[str, Any]) -> str:
    """Compressed JSON in base 64, in which no text of the user's can end the element around it."""
    text = json.dumps(figures, default=_plain, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _plain(value: Any) -> Any:
    if not is_dataclass(value):
        return value.tolist()
    entries = {entry.name: getattr(value, entry.name) for entry in fields(value)}
    if isinstance(value, Panel):
        entries["marks"] = [_plain(mark) | _coordinates(mark, value) for mark in value.marks]
    return entries


def _coordinates(mark: Mark, panel: Panel) -> dict[str, Any]:
    axes = {"x": panel.x, "y": panel.y} | ({} if mark.top is None else {"top": panel.y})
    return {name: _rounded(getattr(mark, name), axis.limits) for name, axis in axes.items()}


def _rounded(values: Any, limits: tuple[float, float]) -> list[float | None]:
    """To a fraction of a pixel, with None for the gaps, which JSON has no NaN for."""
    array = np.asarray(values)
    if array.dtype.kind != "f":
        return array.tolist()
    digits = max(3 - math.floor(math.log10(limits[1] - limits[0])), 1)
    return np.ma.masked_invalid(array.astype(float).round(digits)).tolist()
