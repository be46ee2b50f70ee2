"""All access to Zarr. `docs/store.md` describes the format."""

from dihmm_xr.store.records import Record
from dihmm_xr.store.store import FORMAT, Store, create_store, find_store, open_store

__all__ = ["FORMAT", "Record", "Store", "create_store", "find_store", "open_store"]
