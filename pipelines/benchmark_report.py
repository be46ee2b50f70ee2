"""Time the report of a store, with each of its animals as many times as asked for.

    python pipelines/benchmark_report.py stores/ibl.zarr --copies 10

The store is only read. The copies are links, with no cached population.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import dihmm_xr as dx


def link_animals(store: Path, to: Path, copies: int) -> None:
    (to / "animals").mkdir(parents=True)
    for metadata in ("zarr.json", "animals/zarr.json"):
        shutil.copy(store / metadata, to / metadata)
    for record in store.glob("animals/*/zarr.json"):
        for copy in range(copies):
            (home := to / "animals" / f"{record.parent.name}-{copy}").mkdir()
            content = json.loads(record.read_text("utf-8"))
            content["attributes"]["name"] = home.name
            (home / "zarr.json").write_text(json.dumps(content), "utf-8")
            for group in filter(Path.is_dir, record.parent.iterdir()):
                (home / group.name).symlink_to(group.resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--to", type=Path, help="Keep the report here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        link_animals(options.store, linked := Path(folder, options.store.name), options.copies)
        wall, cpu = time.perf_counter(), time.process_time()
        study = dx.open_study(linked)
        megabytes = study.report(options.to).stat().st_size / 1e6
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{len(study)} animals: {wall:.1f} s, {cpu:.1f} s of CPU, {megabytes:.1f} MB")


if __name__ == "__main__":
    main()
