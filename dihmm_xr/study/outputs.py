"""Files that a study writes outside its store."""

from pathlib import Path

from dihmm_xr.errors import InputError

_HEAD_BYTES = 400


def claim(path: Path, signature: str, kind: str) -> None:
    """Make sure, before any long work, that writing `path` can work and loses nothing."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        foreign = path.exists() and not is_ours(path, signature)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if foreign:
        raise InputError(f"{path} is not {kind}, and would be lost. Write somewhere else.")


def claim_csv(path: Path, signature: str, kind: str) -> None:
    """As `claim`, for a table that is written as CSV."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so name the file {path.stem}.csv.")
    claim(path, signature, kind)


def is_ours(path: Path, signature: str) -> bool:
    """Whether an existing file is empty or has `signature` near its start."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or signature.encode() in head
