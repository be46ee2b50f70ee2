"""A store's files, on a disk or in an object store, behind one interface."""

import asyncio
import errno
import json
import os
import shutil
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from zarr.core.buffer import cpu
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore

from dihmm_xr.errors import StoreError

METADATA = "zarr.json"

type Location = str | os.PathLike[str]
type Attributes = dict[str, Any]


def files_at(location: Location) -> "Files":
    """The files at a path or URL. A path is made absolute, since workers start elsewhere."""
    text = os.fspath(location).removeprefix("file://")
    if "://" in text:
        return _ObjectFiles(text.rstrip("/"))
    path = Path(text).expanduser().resolve()
    if path.is_file():
        raise StoreError(f"{path} is a file, and a store is a folder such as stores/mice.zarr.")
    return _DiskFiles(str(path))


class Files:
    """Whole-file operations. Each write is atomic; nothing spanning two files is."""

    def __init__(self, location: str) -> None:
        self.location = location

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Files) and other.location == self.location

    def __hash__(self) -> int:
        return hash(self.location)

    def __reduce__(self) -> tuple[Any, ...]:
        return files_at, (self.location,)

    def zarr_store(self, path: str = "", *, read_only: bool = False) -> LocalStore | FsspecStore:
        """A Zarr store rooted at `path`, so that Zarr leaves the groups above it alone."""
        raise NotImplementedError

    def names(self, path: str) -> list[str]:
        """What lies directly under `path`."""
        raise NotImplementedError

    def copy(self, source: str, target: str) -> None:
        """Copy everything under `source` to `target`."""
        raise NotImplementedError

    def _read(self, keys: Sequence[str]) -> list[bytes | None]:
        raise NotImplementedError

    def _create(self, key: str, content: bytes) -> None:
        raise NotImplementedError

    def read_groups(self, paths: Sequence[str]) -> list[Attributes | StoreError | None]:
        """Each group's attributes: None for a missing group, an error for a damaged one."""
        found = zip(paths, self.read_metadata(paths), strict=True)
        return [self._attributes(_metadata_key(path), content) for path, content in found]

    def read_metadata(self, paths: Sequence[str]) -> list[bytes | None]:
        """The metadata of groups or arrays as it is stored, or None; in one round of requests."""
        return self._read([_metadata_key(path) for path in paths])

    def read_group(self, path: str) -> Attributes | None:
        """A group's attributes, or None if there is no such group."""
        [attributes] = self.read_groups([path])
        if isinstance(attributes, StoreError):
            raise attributes
        return attributes

    def write_group(self, path: str, attributes: Attributes) -> None:
        """Create a group or replace its attributes."""
        self.write_metadata(path, _group_metadata(attributes))

    def write_metadata(self, path: str, content: bytes) -> None:
        """Create a group or an array, or replace its metadata."""
        self._wait(self.zarr_store().set(_metadata_key(path), cpu.Buffer.from_bytes(content)))

    def create_group(self, path: str, attributes: Attributes) -> None:
        """Create a group unless it exists. Of writers that race, exactly one succeeds."""
        with suppress(FileExistsError):
            self._create(_metadata_key(path), _group_metadata(attributes))

    def remove(self, path: str) -> None:
        """Delete a group or an array. Its metadata goes first, so that no half of it is seen."""
        store = self.zarr_store()
        with suppress(FileNotFoundError):
            self._wait(store.delete(_metadata_key(path)))
            self._wait(store.delete_dir(path))

    def _wait[T](self, request: Coroutine[Any, Any, T]) -> T:
        return sync(request)

    def _attributes(self, key: str, content: bytes | None) -> Attributes | StoreError | None:
        if content is None:
            return None
        try:
            return dict(json.loads(content).get("attributes", {}))
        except (ValueError, TypeError, AttributeError):
            return StoreError(f"{self.location}/{key} is damaged: it is not Zarr metadata.")


class _DiskFiles(Files):
    def zarr_store(self, path: str = "", *, read_only: bool = False) -> LocalStore:
        return LocalStore(Path(self.location, path), read_only=read_only)

    def names(self, path: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._path(path)) as found:
            return [entry.name for entry in found]
        return []

    def copy(self, source: str, target: str) -> None:
        shutil.copytree(self._path(source), self._path(target), copy_function=shutil.copyfile)

    def _read(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self._read_one(key) for key in keys]

    def _read_one(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self._path(key).read_bytes()
        return None

    def _create(self, key: str, content: bytes) -> None:
        try:
            sync(self.zarr_store().set_if_not_exists(key, cpu.Buffer.from_bytes(content)))
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP):
                raise
            # Zarr does it with a hard link, which external drives and SMB shares lack.
            with self._path(key).open("xb") as file:
                file.write(content)

    def _path(self, key: str) -> Path:
        return Path(self.location, key)


class _ObjectFiles(Files):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        try:
            # A cached listing would hide what other writers add.
            self._root = FsspecStore.from_url(location, {"use_listings_cache": False})
        except (ImportError, ValueError) as error:
            raise StoreError(
                f"Cannot open {location}: {error}. For S3, install the extra dihmm-xr[s3]."
            ) from error

    def zarr_store(self, path: str = "", *, read_only: bool = False) -> FsspecStore:
        return FsspecStore(self._root.fs, read_only, f"{self._root.path}/{path}".rstrip("/"))

    def names(self, path: str) -> list[str]:
        return self._wait(_collect(self._root.list_dir(path)))

    def copy(self, source: str, target: str) -> None:
        filesystem, root = self._root.fs, self._root.path
        keys = self._wait(_collect(self._root.list_prefix(f"{source}/")))
        copies = [
            filesystem._cp_file(f"{root}/{key}", f"{root}/{target}{key.removeprefix(source)}")
            for key in keys
        ]
        self._wait(_gather(copies))

    def _read(self, keys: Sequence[str]) -> list[bytes | None]:
        found = self._wait(_gather([self._root.get(key, cpu.buffer_prototype) for key in keys]))
        return [None if content is None else content.to_bytes() for content in found]

    def _create(self, key: str, content: bytes) -> None:
        # Zarr's set_if_not_exists looks and then writes; this is one conditional request.
        self._wait(self._root.fs._pipe_file(f"{self._root.path}/{key}", content, mode="create"))

    def _wait[T](self, request: Coroutine[Any, Any, T]) -> T:
        try:
            return sync(request)
        except FileExistsError:
            raise
        except Exception as error:  # credentials and connections fail in each library's own way
            raise OSError(f"Cannot reach {self.location}: {error}") from error


def _metadata_key(path: str) -> str:
    return f"{path}/{METADATA}" if path else METADATA


def _group_metadata(attributes: Attributes) -> bytes:
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    return json.dumps(metadata, indent=1, default=_plain).encode()


def _plain(value: Any) -> Any:
    """NumPy numbers and arrays, as JSON can hold them."""
    return value.tolist()


async def _collect(names: AsyncIterator[str]) -> list[str]:
    return [name async for name in names]


async def _gather(requests: Sequence[Any]) -> list[Any]:
    return await asyncio.gather(*requests)
