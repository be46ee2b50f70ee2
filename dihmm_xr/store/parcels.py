"""Named arrays and notes as one Zarr array of bytes.

A block of draws or a checkpoint is written whole and read whole, every few seconds. As a group it
would take dozens of files; as a parcel it takes two, and one checksum covers it.
"""

import io
import json
from collections.abc import Mapping

import numpy as np

from dihmm_xr.store.datasets import Source, create_array, open_array
from dihmm_xr.store.files import Attributes, Files

type Arrays = dict[str, np.ndarray]

_NOTES = "notes.json"


def write_parcel(
    files: Files, path: str, arrays: Mapping[str, np.ndarray], notes: Attributes | None = None
) -> None:
    """Write arrays and JSON notes as the bytes of an `.npz` file without pickles."""
    buffer = io.BytesIO()
    text = np.frombuffer(json.dumps(notes or {}).encode(), np.uint8)
    np.savez(buffer, allow_pickle=False, **{**arrays, _NOTES: text})
    content = np.frombuffer(buffer.getbuffer(), np.uint8)
    # Parcels of one group differ in length, so xarray needs a dimension for each.
    sizes = {f"byte_{path.rpartition('/')[2]}": content.size}
    create_array(files, path, sizes, content.dtype, content.shape, {"encoding": "npz"})[:] = content


def read_parcel(source: Source, name: str) -> tuple[Arrays, Attributes]:
    """The arrays and notes of the parcel `name` in a group."""
    with source.reading(name):
        content = np.asarray(open_array(source.files, f"{source.path}/{name}")[:])
        with np.load(io.BytesIO(content.tobytes()), allow_pickle=False) as parcel:
            arrays = dict(parcel)
        return arrays, json.loads(arrays.pop(_NOTES).tobytes())
