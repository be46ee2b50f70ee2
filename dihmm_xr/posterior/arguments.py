"""What the public steps of aggregation accept: an animal or one of its groups, and settings."""

from typing import Any

import xarray as xr
from pydantic import ValidationError

from dihmm_xr.errors import InputError
from dihmm_xr.schema.draws import DRAW
from dihmm_xr.settings.states import StateSettings

type Source = xr.DataTree | xr.Dataset

# Where a step's result keeps the labels that it came from. As a variable, they would be read
# whenever the result is computed.
_LABELS = "trial_label"


def group_with(source: Source, variable: str) -> xr.Dataset | None:
    """The Dataset that holds `variable`: `source` itself, or one of an animal's groups."""
    if isinstance(source, xr.DataTree):
        groups = [node.to_dataset() for node in (source, *source.children.values())]
    else:
        groups = [source] if isinstance(source, xr.Dataset) else []
    return next((group for group in groups if variable in group), None)


def required_group(source: Source, variable: str, otherwise: str) -> xr.Dataset:
    """As `group_with`, but a missing variable is an error that says what to pass."""
    group = group_with(source, variable)
    if group is None:
        raise InputError(
            f"Found no `{variable}` in this {type(source).__name__}. "
            f"Pass one animal, as study[name] gives it, or {otherwise}."
        )
    if lacking := [dim for dim in DRAW if dim not in group[variable].dims]:
        raise InputError(f"Keep the dimension {lacking[0]}: select a list, as {lacking[0]}=[0].")
    return group


def labels_behind(source: Source) -> xr.DataArray | None:
    """An animal's `trial_label`, also from the result of a step."""
    if group := group_with(source, _LABELS):
        return group[_LABELS]
    return getattr(source, "encoding", {}).get(_LABELS)


def as_result(result: xr.Dataset, source: Source, settings: StateSettings) -> xr.Dataset:
    """Let a step's result hand its settings and its animal's labels to the later steps."""
    result.attrs, result.encoding = as_attrs(settings), {_LABELS: labels_behind(source)}
    return result


def settings_of(source: Source, **changes: Any) -> StateSettings:
    """The settings that `source` was made with, or the defaults, with those given changed."""
    recorded = getattr(group_with(source, "shares") or source, "attrs", {})
    values = {name: recorded[name] for name in StateSettings.model_fields if name in recorded}
    given = {name: value for name, value in changes.items() if value is not None}
    try:
        return StateSettings(**values | given)
    except ValidationError as error:
        problems = (f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise InputError("; ".join(problems)) from None


def as_attrs(settings: StateSettings) -> dict[str, Any]:
    """The attributes from which `settings_of` gets the settings back."""
    return settings.model_dump(mode="json")
