"""The CPU time of the context agent, and of fitting it, on one core.

    uv run python pipelines/benchmark_context.py [--trials 20000] [DATA]

It fits a simulated agent, or else the first animal of DATA.
"""

import argparse
import time

import numpy as np

import dihmm_xr as dx

BLOCKS = [{"trials": 50, "probability": [0.9, 0.1]}, {"trials": 50, "probability": [0.1, 0.9]}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?")
    parser.add_argument("--config", help="reading options for DATA, as TOML")
    parser.add_argument("--trials", type=int, default=20_000)
    options = parser.parse_args()
    dx.context.log_likelihood(dx.context.simulate(BLOCKS, runs=1))  # compiles
    for trials, runs in [(100, 100_000), (100_000, 100)]:
        schedule, began = dx.context.schedule(BLOCKS, repeat=trials // 100), time.process_time()
        dx.context.simulate(schedule, runs=runs)
        rate = trials * runs / (time.process_time() - began) / 1e6
        print(f"{runs:,} runs of {trials:,} trials: {rate:.1f} million trials a second", flush=True)
    schedule = dx.context.schedule(BLOCKS, repeat=options.trials // 100)
    delay = 10 * (np.arange(schedule.sizes["trial"]) % 500 == 0)
    agent = dx.context.simulate(schedule, runs=1, delay=delay, concentration=3, lapse=0.05)
    trials = dx.read_trials(options.data or agent, options.config)
    began = time.process_time()
    fit = dx.context.fit(trials, animals=trials["animal"][0].item())
    print(f"Fit: {time.process_time() - began:.0f} s\n\n{dx.context.describe(fit)}")


if __name__ == "__main__":
    main()
