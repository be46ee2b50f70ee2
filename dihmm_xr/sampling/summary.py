"""Animals' records in words: how each fit stands, and what to do about it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from dihmm_xr.posterior import verdicts
from dihmm_xr.store import Record

_MOST_NAMED = 8
_ADVICE = {
    verdicts.FAIR: verdicts.ADVICE[verdicts.FAIR],
    verdicts.UNCONVERGED: verdicts.ADVICE[verdicts.UNCONVERGED],
    "interrupted": "The same fit command resumes from the last block.",
}


def print_summary(records: Sequence[Record]) -> None:
    """Print a row for each animal, then the errors and the advice."""
    console = Console(force_jupyter=False, highlight=False)
    if not console.is_terminal:
        console.width = 500  # a log has no width, and a cut name would be a wrong one
    console.print(_table(records))
    for note in notes(records):
        console.print(Text(f"\n{note}"))


def notes(records: Sequence[Record]) -> list[str]:
    """What the user should know or do, each said once for all the animals that it concerns."""
    concerned: dict[tuple[str, str], list[str]] = defaultdict(list)
    for record in records:
        for note in _notes(record):
            concerned[note].append(record.name)
    return [f"{kind} ({_named(names)}). {text}" for (kind, text), names in concerned.items()]


def duration(seconds: float) -> str:
    """A time in the largest unit that still gives it two figures."""
    if seconds < 100:
        return f"{seconds:.0f} s" if seconds >= 9.95 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def diagnostics(record: Record) -> tuple[str, str]:
    """The worst R-hat and effective sample size, as they are printed."""
    if record.verdict is None:
        return "", ""
    return "inf" if record.rhat is None else f"{record.rhat:.3f}", f"{record.ess or 0:,.0f}"


def _table(records: Iterable[Record]) -> Table:
    table = Table(box=None, header_style="bold", pad_edge=False)
    for heading in ("animal", "verdict"):
        table.add_column(heading, overflow="fold")
    for heading in ("trials", "states", "R-hat", "ESS", "sweeps", "CPU"):
        table.add_column(heading, justify="right", no_wrap=True)
    for record in records:
        table.add_row(
            Text(record.name),
            _standing(record),
            f"{record.num_trials:,}",
            str(record.n_states or ""),
            *diagnostics(record),
            f"{record.sweeps:,}",
            duration(record.cpu_seconds),
        )
    return table


def _standing(record: Record) -> str:
    standing = str(record.verdict if record.finished else record.status)
    return f"{standing}; refit {record.refit.status}" if record.refit else standing


def _notes(record: Record) -> Iterable[tuple[str, str]]:
    for fit in filter(None, (record, record.refit)):
        standing = str(fit.verdict if fit.finished else fit.status)
        if text := fit.error or _ADVICE.get(standing):
            yield standing.capitalize(), text
    if record.labels_full is not None:
        labels = record.settings["model"]["labels"]
        if advice := verdicts.crowding_advice(record.labels_full, labels):
            yield "Too few labels", advice


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
