"""Cross-validate the paper's six ablations against the whole model.

    uv run python pipelines/validate_ablations.py ibl_training.parquet
    uv run python pipelines/validate_ablations.py ibl_training.parquet --animal KS014 DY_006

As in the paper, two of ten folds are run for each animal. The same command again resumes.
"""

import argparse
from pathlib import Path

import dihmm_xr as dx
from dihmm_xr.cli.validate import show


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a file or folder, or one:paper for the paper's mice")
    parser.add_argument("--animal", nargs="+", help="by default all")
    parser.add_argument("--to", type=Path, default="stores/ablations")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    result = dx.cross_validate(
        options.data,
        variants="ablations",
        run_folds=2,
        animals=options.animal,
        to=options.to,
        workers=options.workers,
    )
    show(result, options.to)


if __name__ == "__main__":
    main()
