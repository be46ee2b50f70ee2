"""Fit the IBL's training sessions, and write the report.

    uv run python pipelines/ibl_study.py ibl_training.parquet
    uv run --extra ibl python pipelines/ibl_study.py one:paper

The same command again resumes, and a larger --sweeps continues the same chains.
"""

import argparse

import dihmm_xr as dx


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a file or folder, or one:paper for the paper's mice")
    parser.add_argument("--store", default="stores/ibl.zarr")
    parser.add_argument("--sweeps", type=int, default=3072, help="of each of the 4 chains")
    parser.add_argument("--workers", type=int)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    sweeps = {"min_sweeps": options.sweeps, "max_sweeps": options.sweeps}
    study = dx.fit(options.data, options.store, workers=options.workers, **sweeps)
    print(f"Report: {study.report()}")


if __name__ == "__main__":
    main()
