"""Trials that were given twice."""

from collections.abc import Mapping
from hashlib import sha256

import numpy as np

from dihmm_xr.trials.cells import as_labels
from dihmm_xr.trials.table import Findings, Source, Table, count, run_starts

SWITCHES = 10  # Two sessions with this many changes of side are not alike by chance.
MANY_REPEATS = 20


def check_copies(table: Table, values: Mapping[str, np.ndarray], findings: Findings) -> None:
    """A copy of a session's file would pass for one more session."""
    if len(table.sources) == 1:
        return
    starts = run_starts(table.keys["rank"])
    seen: dict[tuple[int, bytes], Source] = {}
    for start, stop in zip(starts, [*starts[1:], len(table)], strict=True):
        source = table.sources[table.source[start]]
        switches = np.count_nonzero(np.diff(values["choice"][start:stop]))
        if not source.path or switches < SWITCHES:
            continue
        trials = sha256(b"".join(own[start:stop].tobytes() for own in values.values())).digest()
        first = seen.setdefault((table.keys["animal"].codes[start], trials), source)
        if first is not source:
            findings.problems.append(
                f"{first.name} and {source.name} hold the same trials. Remove the copy."
            )


def check_repeats(table: Table, column: str, repeated: np.ndarray, findings: Findings) -> None:
    """Correction trials share a number too, but not on every trial, and they end otherwise."""
    rows = np.flatnonzero(repeated)
    pairs = table.frame.take(np.append(rows - 1, rows))
    codes = np.array([as_labels(cells)[0] for _, cells in pairs.items()])
    alike = np.array_equal(codes[:, : len(rows)], codes[:, len(rows) :])
    always = len(rows) >= MANY_REPEATS and (repeated | np.append(repeated[1:], False)).all()
    if alike or always:
        findings.problems.append(
            f"The trial before comes again in {table.places(repeated)}, by its {column}. "
            "Leave one row for each trial, or give --column trial= to keep them all."
        )
    else:
        findings.notes.append(
            f"{column} repeats that of the row before in {count(len(rows), 'row')}."
        )
