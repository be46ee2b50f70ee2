"""Compile the kernels for older processors, and run their independent checks.

    uv run python pipelines/check_processors.py [avx2] [generic]

With the same variables set, `benchmark_sweep.py` gives that processor's speed. `avx2` needs an x86
machine that has it.
"""

import os
import subprocess
import sys
from pathlib import Path

TARGETS = {
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"},
    "generic": {"NUMBA_CPU_NAME": "generic"},
}
CHECKS = [
    "kernels/test_lanes.py",
    "kernels/test_emission.py",
    "kernels/test_messages.py",
    "kernels/test_geweke.py::test_the_whole_sweep_keeps_the_prior[moves]",
    "kernels/test_geweke.py::test_the_whole_sweep_keeps_the_prior[everything]",
    "context/test_likelihood.py",
]


def main() -> None:
    failed = False
    for name in sys.argv[1:] or TARGETS:
        print(f"{name}:", *(f"{key}={value}" for key, value in TARGETS[name].items()), flush=True)
        command = [sys.executable, "-m", "pytest", "-q", *(f"tests/{check}" for check in CHECKS)]
        ran = subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | TARGETS[name])
        failed |= ran.returncode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
