"""A store's report."""

from pathlib import Path, PurePath

from dihmm_xr.plots.report import SIGNATURE, Animal, render_report
from dihmm_xr.posterior.sessions import SESSION_INPUTS
from dihmm_xr.schema.states import COOCCUPANCY
from dihmm_xr.store import Store
from dihmm_xr.study import summary
from dihmm_xr.study.animal import load_summaries
from dihmm_xr.study.outputs import claim
from dihmm_xr.study.selection import animal_names
from dihmm_xr.study.selectors import Selector


def write_report(store: Store, to: Path | None, animal: Selector[str]) -> Path:
    """Write the report; see `Study.report`."""
    path = _default_path(store) if to is None else to
    if path.is_dir():
        path /= _default_path(store).name
    claim(path, SIGNATURE, "a report")
    names = list(store.records) if animal is None else animal_names(store, animal)
    table = summary.animal_table(store, names)
    page = render_report(
        PurePath(store.location).name,
        table,
        summary.notices(store, names),
        (_load(store, name) for name in names if store.records[name].finished),
        store.settings.model_dump(mode="json", exclude={"data"}),
        summary.annotation_columns(table),
    )
    path.write_text(page, encoding="utf-8")
    return path


def _default_path(store: Store) -> Path:
    """Beside a store on a disk, or else in the working folder."""
    location = Path(store.location)
    folder = Path() if "://" in store.location else location.parent
    return folder / f"{location.name.removesuffix('.zarr')}.html"


def _load(store: Store, name: str) -> Animal:
    return Animal(
        name,
        store.load(name, "trials", (*SESSION_INPUTS, "trial_stimulus", "easy")),
        load_summaries(store, name),
        store.load(name, "cooccupancy", COOCCUPANCY.keys() - {"shares"}),
        store.load(name, "sample_stats"),
        summary.notices(store, [name]),
    )
