"""Users' names for animals and columns, as parts of a path."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from dihmm_xr.store.files import METADATA

_SAFE = re.compile(r"(?!__)\w([\w .+-]*[\w+-])?")
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # by Windows
_MAX_BYTES = 120


def path_parts(names: Iterable[str], taken: Mapping[str, str] | None = None) -> dict[str, str]:
    """Give each name a path part: itself where safe and unique ignoring case, else escaped.

    `taken` maps the names that already have a part to it; they keep it.
    """
    parts = dict(taken or {})
    new = [name for name in names if name not in parts]
    uses = Counter(fold(part) for part in [*parts.values(), *new])
    for name in new:
        parts[name] = name if _is_safe(name) and uses[fold(name)] == 1 else _escape(name)
    return parts


def fold(part: str) -> str:
    """What a file system that ignores case and Unicode form takes `part` for."""
    return unicodedata.normalize("NFC", part.casefold())


def _is_safe(name: str) -> bool:
    return (
        _SAFE.fullmatch(name) is not None
        and _RESERVED.fullmatch(name) is None
        and unicodedata.is_normalized("NFKC", name)
        and len(name.encode()) <= _MAX_BYTES
        and fold(name) != METADATA
    )


def _escape(name: str) -> str:
    # No safe name holds a tilde, so an escaped name never meets a plain one.
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "x"
    return f"{readable}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
