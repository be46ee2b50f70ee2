"""Files that a study writes outside its store."""

from pathlib import Path

from dihmm_xr.errors import InputError

_HEAD_BYTES = 400


def claim(path: Path, signature: str, kind: str) -> None:
    """Make sure, before any long work, that writing `path` can work and loses nothing.

    An existing file is ours to replace if it is empty or has `signature` near its start.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            return
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if head and signature.encode() not in head:
        raise InputError(f"{path} is not {kind}, and would be lost. Write somewhere else.")
