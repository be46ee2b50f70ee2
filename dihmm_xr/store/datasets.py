"""Datasets as Zarr groups that xarray can open: checksummed, and read strictly."""

import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
import zarr
from xarray.backends import BackendArray
from xarray.core import indexing
from zarr.codecs import ZstdCodec
from zarr.core.buffer import cpu
from zarr.core.metadata import ArrayV3Metadata
from zarr.storage import MemoryStore, StorePath

from dihmm_xr.errors import StoreError
from dihmm_xr.store.files import METADATA, Attributes, Files
from dihmm_xr.store.names import path_parts

type Backing = Literal["dask", "lazy", "memory"]

CHUNK_BYTES = 4 * 2**20

# The group's own list of its arrays, so that a lost array is noticed as a lost chunk is.
_CONTENTS = "dihmm_contents"
_COMPRESSOR = ZstdCodec(level=3, checksum=True)


def create_array(
    files: Files,
    path: str,
    sizes: Mapping[Any, int],
    dtype: np.dtype,
    chunks: Sequence[int],
    attributes: Attributes,
) -> zarr.Array:
    """Create an array whose every chunk gets written, so that a missing one is a lost one."""
    grid = {"chunk_shape": [max(int(size), 1) for size in chunks]}
    own: dict[str, Any] = {
        "shape": list(sizes.values()),
        "chunk_grid": {"name": "regular", "configuration": grid},
        "dimension_names": [str(dim) for dim in sizes],
        "attributes": attributes,
    }
    metadata = ArrayV3Metadata.from_dict(_metadata_for(dtype) | own)
    files.write_metadata(path, metadata.to_buffer_dict(cpu.buffer_prototype)[METADATA].to_bytes())
    place = StorePath(files.zarr_store(path))
    return zarr.Array(zarr.AsyncArray(metadata, place, {"write_empty_chunks": True}))


@cache
def _metadata_for(dtype: np.dtype) -> dict[str, Any]:
    """What arrays of one type share. Zarr takes longer to work it out than to write an array."""
    blank = zarr.create_array(
        MemoryStore(),
        shape=(1,),
        dtype=str if dtype.kind in "OUT" else dtype,
        compressors=_COMPRESSOR,
        # For readers that are not strict: 0 would pass for a label or a weight.
        fill_value={"i": -1, "f": np.nan}.get(dtype.kind),
    )
    return blank.metadata.to_dict()


def open_array(files: Files, path: str) -> zarr.Array:
    """Open an array for which a missing chunk is an error."""
    return _array_at(files, path, *files.read_metadata([path]))


def _array_at(files: Files, path: str, metadata: bytes | None) -> zarr.Array:
    if metadata is None:
        raise FileNotFoundError("no such array")
    place = StorePath(files.zarr_store(path, read_only=True))
    return zarr.Array(zarr.AsyncArray(_parsed(metadata), place, {"read_missing_chunks": False}))


@lru_cache(maxsize=1024)
def _parsed(metadata: bytes) -> ArrayV3Metadata:
    """Parsing takes longer than reading a small array, and many arrays of a store are alike."""
    return ArrayV3Metadata.from_dict(json.loads(metadata))


def write_dataset(files: Files, path: str, dataset: xr.Dataset) -> None:
    """Write a Dataset as the group `path`, computing what is lazy a chunk at a time."""
    import dask.array

    arrays = create_arrays(files, path, dataset)
    lazy = {name: dataset[name].data for name in arrays if dataset[name].chunks is not None}
    for name in arrays.keys() - lazy.keys():
        arrays[name][...] = _storable(dataset[name].to_numpy())
    if lazy:
        sources = [data.rechunk(arrays[name].chunks) for name, data in lazy.items()]
        targets: list[Any] = [arrays[name] for name in lazy]
        dask.array.store(sources, targets, lock=False, scheduler="sync")
    seal(files, path, dataset)


def create_arrays(files: Files, path: str, template: xr.Dataset) -> dict[str, zarr.Array]:
    """Replace the group `path` by empty arrays like `template`'s; fill them, then `seal` it."""
    files.remove(path)
    return {
        name: create_array(
            files,
            f"{path}/{part}",
            template[name].sizes,
            _numpy_dtype(template.variables[name]),
            _chunks(template.variables[name]),
            {key: np.asarray(value).tolist() for key, value in template[name].attrs.items()},
        )
        for name, part in _parts(template).items()
    }


def seal(files: Files, path: str, template: xr.Dataset) -> None:
    """Write a group's metadata. Coming last, it says that the arrays are complete."""
    parts = _parts(template)
    coords = [str(name) for name in template.coords]
    attributes = {**template.attrs, _CONTENTS: {"arrays": parts, "coords": coords}}
    if auxiliary := [parts[name] for name in coords if name not in template.dims]:
        attributes["coordinates"] = " ".join(auxiliary)  # as xarray marks them
    files.write_group(path, attributes)


@dataclass(frozen=True)
class Source:
    """A stored group, and what to say and check when it is read."""

    files: Files
    path: str
    owner: str
    """Whose group it is, as a message would put it."""
    remedy: str = ""
    revision: str = ""
    check_current: Callable[[], None] | None = None
    """Raises if the group was replaced since it was opened."""

    @contextmanager
    def reading(self, part: str = "") -> Iterator[None]:
        """Turn whatever goes wrong inside into a StoreError that names the owner."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each codec and file system raises its own kinds
            self._check()
            where = f"{self.files.location}/{self.path}/{part}".rstrip("/")
            cause = str(error).splitlines()[0].split(". ")[0] if str(error) else repr(error)
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                raise StoreError(f"Cannot read {where}, of {self.owner}: {cause}.") from error
            raise StoreError(
                f"The stored data of {self.owner} is damaged or missing: {where} ({cause}). "
                f"{self.remedy}"
            ) from error
        self._check()

    def _check(self) -> None:
        if self.check_current is not None:
            self.check_current()


def read_dataset(
    source: Source, backing: Backing, variables: Collection[str] | None = None
) -> xr.Dataset:
    """Read a group: all of it, or some `variables` with their coordinates.

    Coordinates are read at once; the rest as `backing` says.
    """
    with source.reading():
        attributes = source.files.read_group(source.path)
        if attributes is None:
            raise FileNotFoundError("no such group")
        contents = attributes.pop(_CONTENTS)
        attributes.pop("coordinates", None)
        coords = contents["coords"]
        parts = {
            name: part
            for name, part in contents["arrays"].items()
            if variables is None or name in variables or name in coords
        }
        found = source.files.read_metadata([f"{source.path}/{part}" for part in parts.values()])
    arrays = {
        name: _StrictArray(source, part, metadata)
        for (name, part), metadata in zip(parts.items(), found, strict=True)
    }
    dims = {dim for name, array in arrays.items() if name not in coords for dim in array.dims}
    if variables is not None:
        arrays = {
            name: array
            for name, array in arrays.items()
            if name in variables or dims.issuperset(array.dims)
        }
    read = {
        name: array.variable("memory" if name in coords else backing)
        for name, array in arrays.items()
    }
    return xr.Dataset(
        {name: variable for name, variable in read.items() if name not in coords},
        {name: variable for name, variable in read.items() if name in coords},
        attributes,
    )


class _StrictArray:
    """What Dask slices: a Zarr array that gives the stored numbers or a StoreError."""

    def __init__(self, source: Source, part: str, metadata: bytes | None) -> None:
        self._source, self._part = source, part
        # The metadata was checked to be current when it was read.
        with replace(source, check_current=None).reading(part):
            self._array = _array_at(source.files, f"{source.path}/{part}", metadata)
        self.dims = tuple(getattr(self._array.metadata, "dimension_names", None) or ())
        self.shape, self.ndim = self._array.shape, self._array.ndim
        self.dtype = np.dtype(object) if self._array.dtype.kind == "T" else self._array.dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        with self._source.reading(self._part):
            return np.asarray(self._array[key]).astype(self.dtype, copy=False)

    def read_outer(self, key: tuple[Any, ...]) -> np.ndarray:
        with self._source.reading(self._part):
            return np.asarray(self._array.oindex[key] if key else self._array[...], self.dtype)

    def variable(self, backing: Backing) -> xr.Variable:
        data: Any
        if backing == "lazy":
            data = indexing.LazilyIndexedArray(_OnDemand(self))
        else:
            data = self._chunked() if backing == "dask" else self[...]
        return xr.Variable(self.dims, data, deepcopy(self._array.metadata.attributes))

    def _chunked(self) -> Any:
        import dask.array
        from dask.tokenize import tokenize

        source = self._source
        token = tokenize(source.files.location, source.path, self._part, source.revision)
        return dask.array.from_array(
            self,
            self._array.chunks,
            name=f"read-{self._part}-{token}",
            fancy=False,
            meta=np.empty((0,) * self.ndim, self.dtype),
        )


class _OnDemand(BackendArray):
    """The same array as xarray's own lazy indexing wants it."""

    def __init__(self, array: _StrictArray) -> None:
        self._array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._array.read_outer
        )


def _parts(dataset: xr.Dataset) -> dict[str, str]:
    return path_parts([str(name) for name in dataset.variables])


def _numpy_dtype(variable: xr.Variable) -> np.dtype:
    dtype = variable.dtype
    return dtype if isinstance(dtype, np.dtype) else variable.to_numpy().dtype


def _storable(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "OU":
        return values
    return np.where(pd.isna(values), "", values).astype(np.dtypes.StringDType())


def _chunks(variable: xr.Variable) -> Sequence[int]:
    """The chunks asked for; else whole rows of the leading dimensions, a few megabytes of them."""
    if "chunks" in variable.encoding:
        return variable.encoding["chunks"]
    if variable.chunks is not None:
        return variable.data.chunksize
    return leading_chunks(variable.shape, _numpy_dtype(variable).itemsize)


def leading_chunks(shape: Sequence[int], itemsize: int) -> list[int]:
    """Chunks of at most `CHUNK_BYTES` that cut the leading dimensions first."""
    chunks = list(shape)
    for axis, size in enumerate(shape):
        row_bytes = itemsize * math.prod(chunks[axis + 1 :])
        pieces = math.ceil(size / max(CHUNK_BYTES // max(row_bytes, 1), 1))
        chunks[axis] = math.ceil(size / max(pieces, 1))
        if row_bytes <= CHUNK_BYTES:
            break
    return chunks
