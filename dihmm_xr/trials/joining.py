"""Many sources as one table."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from dihmm_xr.settings.data import DataSettings
from dihmm_xr.trials.cells import as_text, cell_text
from dihmm_xr.trials.names import CHOICE_KEYS, format_of, key_of
from dihmm_xr.trials.sources.grids import is_header
from dihmm_xr.trials.table import Findings, Source, Table, listing


def join_sources(sources: list[Source], settings: DataSettings, findings: Findings) -> Table:
    """Stack the sources that hold trials. Columns whose names are spelt alike become one."""
    spellings: dict[str, str] = {}
    for source in sources:
        frame = source.frame.set_axis(column_names(source.frame.columns, spellings), axis=1)
        if source.untyped and len(frame) and _is_total(frame.iloc[-1]):
            findings.notes.append(f"The last row of {source.name} is a total, and was left out.")
            frame = frame.iloc[:-1]
        others = source.labels.keys() - {"animal", "session", *frame.columns}
        source.frame = frame.assign(**{name: source.labels[name] for name in sorted(others)})
    sources = _with_trials(sources, settings, findings)
    formats = {source.format or format_of(source.frame.columns): source for source in sources}
    if len(formats) > 1:
        findings.problems.append(
            f"{listing(source.name for source in formats.values())} are of different formats, "
            "which code choices differently. Read them separately; they can share a store."
        )
    findings.stop_on_problems()
    frames = _of_like_types([source.frame for source in sources])
    frame = pd.concat(frames) if len(frames) > 1 else frames[0]
    origin = np.repeat(np.arange(len(frames), dtype=np.int32), [len(part) for part in frames])
    (kind,) = formats
    for source in sources:  # Only its columns' names are needed from here on.
        source.frame = pd.DataFrame(columns=source.frame.columns)
    return Table(frame.reset_index(drop=True), kind, sources, origin, frame.index.to_numpy())


def column_names(columns: pd.Index, spellings: dict[str, str]) -> list[str]:
    names: list[str] = []
    seen: Counter[str] = Counter()
    for at, column in enumerate(columns, start=1):
        name = " ".join(cell_text(column).split()) or f"column_{at}"
        bare = re.sub(r"[\s_]", "", name.casefold())
        seen[bare] += 1
        if seen[bare] == 1:
            name = spellings.setdefault(bare, name)
        names.append(f"{name} ({at})" if name in names else name)
    return names


def _is_total(row: pd.Series) -> bool:
    label = next(filter(None, row), "")
    return bool(re.fullmatch(r"(grand )?(totals?|sum|mean|average):?", label.strip(), re.I))


def _with_trials(sources: list[Source], settings: DataSettings, findings: Findings) -> list[Source]:
    """Leave out what is empty, and the notes and lists that lie among the trials."""
    filled = [source for source in sources if len(source.frame)]
    empty = [source.name for source in sources if not len(source.frame)]
    if not filled and not findings.problems:
        others = f" The animals there are {listing(dict.fromkeys(findings.unread), 30)}."
        findings.problems.append(
            f"There are no trials in {listing(empty) or 'what was selected'}."
            + (others if findings.unread else "")
        )
    elif empty:
        findings.notes.append(f"Empty, so left out: {listing(empty, 4)}.")
    stated = settings.columns.get("choice")
    keys = {key_of(stated)} if stated else CHOICE_KEYS
    trials = [source for source in filled if keys & set(map(key_of, source.frame.columns))]
    usual = set(trials[0].frame.columns) if trials else set()
    aside = [
        source
        for source in filled
        if (source.folder or source.book)
        and not keys & set(map(key_of, source.frame.columns))
        and is_header(list(source.frame.columns))
        and 2 * len(usual.intersection(source.frame.columns)) < len(usual)
    ]
    if aside:
        findings.notes.append(f"No choices, so left out: {listing(s.name for s in aside)}.")
    left_out = set(map(id, aside))
    return [source for source in filled if id(source) not in left_out]


def _of_like_types(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Where a column is text in one source and typed in another, make it text in all."""
    kinds: dict[str, set[bool]] = {}
    for frame in frames:
        for name, dtype in frame.dtypes.items():
            kinds.setdefault(str(name), set()).add(dtype == "str")
    mixed = [name for name, kind in kinds.items() if len(kind) > 1]
    return [
        frame.assign(**{name: as_text(frame[name]) for name in mixed if name in frame})
        if mixed
        else frame
        for frame in frames
    ]
