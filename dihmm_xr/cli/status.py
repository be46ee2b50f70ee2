"""`dihmm status`."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dihmm_xr.cli.results import StoreArgument

if TYPE_CHECKING:
    from dihmm_xr.store import Record

_JSON_FIELDS = (
    *("status", "verdict", "rhat", "ess", "sweeps", "cpu_seconds"),
    *("n_states", "labels_full", "num_trials", "num_sessions", "fit_id", "error"),
)


def status(
    store: StoreArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show how each animal's fit stands, also while it runs.

    Example: `dihmm status stores/mice.zarr`
    """
    from dihmm_xr.sampling.summary import print_summary
    from dihmm_xr.store import open_store

    opened = open_store(store)
    records = list(opened.records.values())
    counts = Counter(record.status for record in records)
    contexts = [name for name in opened.parts if opened.has_context(name)]
    if as_json:
        animals = [{"animal": record.name, **_fields(record)} for record in records]
        about = {"store": opened.location, "format": opened.attributes["dihmm_format"]}
        about |= {"context_fits": contexts} if contexts else {}
        print(json.dumps({**about, "counts": counts, "animals": animals}, indent=2))
        return
    tally = ", ".join(f"{count:,} {kind}" for kind, count in counts.items()) or "no animals yet"
    print(f"{opened.location}: {tally}")
    if contexts:
        print(f"Fits of the context model: {len(contexts):,}; dx.context.load reads them.")
    if records:
        print(flush=True)
        print_summary(records)


def _fields(record: "Record") -> dict[str, Any]:
    fields = {name: getattr(record, name) for name in _JSON_FIELDS}
    return {**fields, "refit": record.refit and _fields(record.refit)}
