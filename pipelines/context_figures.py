"""Draw the figures of Lloyd and Leslie (2013), and print the table of docs/context.md.

uv run python pipelines/context_figures.py [FOLDER]
"""

import sys
from pathlib import Path

import dihmm_xr as dx

ROWS = [
    ("magnitude", "better_arm", {"trial": 10}),
    ("probability", "better_arm", {"trial": 50}),
    ("spontaneous_recovery", "old_arm", {"delay": [0, 5, 20, 100]}),
    ("partial_reinforcement", "old_arm", {"trial": 40}),
    ("extinction", "old_arm", {"trial": 32}),
    ("overtraining", "trials_to_criterion", {"reward": 1.5}),
    ("overtraining", "trials_to_criterion", {"reward": 0.75}),
    ("serial_reversal", "errors", {"delay": 0, "trial": [26, 50, 74]}),
    ("serial_reversal", "errors", {"delay": 0, "trial": [25, 49, 73]}),
    ("serial_reversal", "errors", {"delay": 10, "trial": [25, 49, 73]}),
    ("three_arms", "direct", {"switch": [1, 2, 3]}),
]


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "context")
    results = {name: dx.context.experiment(name) for name in dx.context.EXPERIMENTS}
    for name, result in results.items():
        print("Wrote", dx.save_figure(result, folder / f"{name}.svg"))
    for name, measure, where in ROWS:
        values = results[name][measure].sel(where)
        values = values.mean("run").round() if "run" in values.dims else values.round(2)
        print(f"{name}, {measure} at {where}: {values.to_series().to_dict()}")


if __name__ == "__main__":
    main()
