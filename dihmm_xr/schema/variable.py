"""The declaration of one stored variable."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr


@dataclass(frozen=True)
class Variable:
    """The dimensions, type and meaning of a variable."""

    dims: tuple[str, ...]
    dtype: str
    description: str


def labelled(
    declared: Mapping[str, Variable], values: Mapping[str, Any], coords: Mapping[str, Any]
) -> xr.Dataset:
    """Build a Dataset from bare NumPy or Dask arrays, each as `declared` says."""
    return xr.Dataset(
        {
            name: (
                declared[name].dims,
                array.astype(declared[name].dtype, copy=False),
                {"description": declared[name].description},
            )
            for name, array in values.items()
        },
        coords,
    )
