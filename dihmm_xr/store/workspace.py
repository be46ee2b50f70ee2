"""An animal's fit in progress, and how it becomes the animal's finished fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from dihmm_xr.errors import StoreError
from dihmm_xr.store import layout
from dihmm_xr.store.chains import SWEEP, ChainLog, Checkpoint
from dihmm_xr.store.datasets import (
    Backing,
    Source,
    create_arrays,
    read_dataset,
    seal,
    write_dataset,
)
from dihmm_xr.store.files import Files
from dihmm_xr.store.leases import Lease
from dihmm_xr.store.parcels import Arrays
from dihmm_xr.store.records import Record
from dihmm_xr.store.store import animal_source


@dataclass(frozen=True)
class Workspace:
    """Where the holder of an animal's lease builds its groups, out of readers' sight."""

    name: str
    lease: Lease

    @property
    def files(self) -> Files:
        """The store's files."""
        return self.lease.files

    @property
    def path(self) -> str:
        """The workspace's group."""
        return layout.workspace(self.lease.part)

    def record(self) -> Record:
        """The record of the fit in progress."""
        with self._source().reading():
            return Record.from_attributes(self.files.read_group(self.path) or {})

    def write_record(self, record: Record) -> None:
        """Say how the fit in progress stands."""
        self.lease.check()
        self.files.write_group(self.path, record.attributes())

    def clear(self) -> None:
        """Drop the fit in progress."""
        self.lease.check()
        self.files.remove(self.path)

    def chain(self, index: int) -> ChainLog:
        """One chain's blocks and checkpoint."""
        return ChainLog(self._source(f"chain-{index}"), self.lease)

    def read(self, group: str, backing: Backing = "memory") -> xr.Dataset:
        """A group that was staged."""
        return read_dataset(self._source(group), backing)

    def stage(self, group: str, dataset: xr.Dataset) -> None:
        """Write a group that `publish` will switch in."""
        self.lease.check()
        write_dataset(self.files, f"{self.path}/{group}", dataset)

    def stage_draws(
        self, group: str, template: xr.Dataset, chains: Iterable[Iterable[Arrays]]
    ) -> None:
        """Stage a group over (chain, draw, ...) from each chain's blocks, a few at a time.

        Of the blocks' draws it takes those that `template` has in its coordinate `sweep`.
        """
        self.lease.check()
        path = f"{self.path}/{group}"
        arrays = create_arrays(self.files, path, template)
        for name in template.coords:
            arrays.pop(str(name))[...] = template[name].to_numpy()
        for chain, blocks in enumerate(chains):
            written = dict.fromkeys(arrays, 0)
            pending: dict[str, list[np.ndarray]] = {name: [] for name in arrays}
            for block in self._wanted(blocks, template[SWEEP].to_numpy()):
                for name, array in arrays.items():
                    pending[name].append(block[name])
                    count = sum(map(len, pending[name]))
                    if count >= min(array.chunks[1], array.shape[1] - written[name]):
                        rows = slice(written[name], written[name] + count)
                        array[chain, rows] = np.concatenate(pending[name])
                        written[name], pending[name] = rows.stop, []
        seal(self.files, path, template)

    def stage_checkpoints(self, checkpoints: Sequence[Checkpoint]) -> None:
        """Stage the chains' ends, from which a larger budget goes on."""
        self.lease.check()
        for index, checkpoint in enumerate(checkpoints):
            checkpoint.write(self.files, f"{self.path}/{layout.CHECKPOINTS}/{index}")
        self.files.write_group(f"{self.path}/{layout.CHECKPOINTS}", {})

    def finished_record(self) -> Record | None:
        """The record of the animal's finished fit, if it has one."""
        attributes = self.files.read_group(layout.home(self.lease.part))
        return None if attributes is None else Record.from_attributes(attributes)

    def finished_source(self, record: Record, group: str) -> Source:
        """Where a group of that fit is."""
        return animal_source(self.files, self.lease.part, record, group)

    def publish(self, record: Record, groups: Sequence[str]) -> None:
        """Make `record` the finished fit, with the staged `groups` in place of the old ones.

        One atomic write switches readers over to the staged groups. Only then are the old ones
        replaced, so a crash at any point leaves a whole fit, which `settle` moves into place.
        """
        switched = replace(record, staged=list(groups))
        if self.finished_record() is not None:
            self._write_finished(switched)
        self._move_in(switched)

    def settle(self) -> None:
        """Finish a `publish` that was cut short."""
        record = self.finished_record()
        if record is not None and record.staged:
            self._move_in(record)

    def _move_in(self, record: Record) -> None:
        home = layout.home(self.lease.part)
        self.lease.check()
        for group in record.staged:
            self.files.remove(f"{home}/{group}")
            self.files.copy(f"{self.path}/{group}", f"{home}/{group}")
        self._write_finished(replace(record, staged=[]))
        self.clear()

    def _write_finished(self, record: Record) -> None:
        self.lease.check()
        self.files.write_group(layout.home(self.lease.part), record.attributes())

    def _wanted(self, blocks: Iterable[Arrays], sweeps: np.ndarray) -> Iterable[Arrays]:
        found = 0
        for block in blocks:
            if (wanted := np.isin(block[SWEEP], sweeps)).any():
                found += int(wanted.sum())
                yield {name: array[wanted] for name, array in block.items()}
        if found != len(sweeps):
            raise StoreError(f"Draws of animal {self.name!r} are missing. {self._source().remedy}")

    def _source(self, group: str = "") -> Source:
        return Source(
            self.files,
            f"{self.path}/{group}".rstrip("/"),
            f"animal {self.name!r}",
            f"Delete {self.path} from the store to start its unfinished fit afresh.",
            self.lease.writer_id,
        )
