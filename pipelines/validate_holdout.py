"""Score one animal on every tenth choice, pooled over 4 chains.

    uv run python pipelines/validate_holdout.py KS014_prebias_fit_info.csv

Rows 3, 13, 23, ... of the file, counted from 0, are hidden and their features kept. That file is
the input of the authors' example, in github.com/SebastianBruijns/diHMM.
"""

import argparse
from pathlib import Path

import dihmm_xr as dx
from dihmm_xr.cli.validate import show


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="one animal's table")
    parser.add_argument("--to", type=Path, default="stores/holdout")
    options = parser.parse_args()
    trials = dx.read_trials(options.data)
    hidden = trials["source_row"] % 10 == 3
    result = dx.cross_validate(trials, hidden=hidden, chains=4, max_sweeps=4096, to=options.to)
    show(result, options.to)


if __name__ == "__main__":
    main()
