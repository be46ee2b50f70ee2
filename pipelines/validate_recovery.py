"""Recover the ten simulated animals that follow the paper, and check intervals on 40 others.

    uv run python pipelines/validate_recovery.py states
    uv run python pipelines/validate_recovery.py coverage

The same command again resumes.
"""

import argparse
from pathlib import Path
from typing import Any

import dihmm_xr as dx
from dihmm_xr.cli.validate import show

SEED = 2025  # Fixed before the run that docs/validation.md reports, and used for nothing else.
CHECKS: dict[str, dict[str, Any]] = {
    "states": {},
    "coverage": {"scenarios": "prior", "repeats": 40, "max_sweeps": 1024},
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("--to", type=Path, help="by default stores/recovery-CHECK")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    folder = options.to or Path("stores", f"recovery-{options.check}")
    chosen = CHECKS[options.check]
    show(dx.check_recovery(**chosen, seed=SEED, to=folder, workers=options.workers), folder)


if __name__ == "__main__":
    main()
