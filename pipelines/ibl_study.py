"""Fit the IBL's training sessions, save the paper's figures, and print the findings beside its own.

    uv run python pipelines/ibl_study.py ibl_training.parquet
    uv run --extra ibl python pipelines/ibl_study.py one:paper

The same command again resumes, and a larger --sweeps continues the same chains. Beside the store
NAME.zarr it writes the report NAME.html, the folder NAME_figures, and a store for each other prior.
"""

import argparse
import sys
from pathlib import Path

import ibl_findings
import ibl_priors

import dihmm_xr as dx
from dihmm_xr.study.analyses import Analyses

HALVES = {"Chains 1-2": [0, 1], "Chains 3-4": [2, 3]}
EXAMPLE_MOUSE, EXAMPLE_SESSION = "KS014", 12


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a file or folder, or one:paper for the paper's mice")
    parser.add_argument("--store", default="stores/ibl.zarr")
    parser.add_argument("--sweeps", type=int, default=3072, help="of each of the 4 chains")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--format", choices=["pdf", "svg", "png"], default="pdf", help="of figures")
    parser.add_argument(
        "--prior-mice", type=int, default=8, help="mice to fit under other priors; 0 for none"
    )
    options = parser.parse_args()
    if options.prior_mice < 0:
        parser.error("--prior-mice cannot be negative")
    return options


def save_figures(study: dx.Study, results: ibl_findings.Results, folder: Path, kind: str) -> None:
    figures: dict[str, object] = dict(results)
    if EXAMPLE_MOUSE in study.animals:
        figures["example_overview"] = study.plot.overview(EXAMPLE_MOUSE)
        figures["example_cuts"] = study.analysis.cut_sensitivity(EXAMPLE_MOUSE)
        if study.summary.loc[EXAMPLE_MOUSE, "n_sessions"] >= EXAMPLE_SESSION:
            figures["example_session"] = study.plot.session(EXAMPLE_MOUSE, EXAMPLE_SESSION)
    for name, figure in figures.items():
        dx.save_figure(figure, folder / f"{name}.{kind}")


def compare_priors(
    study: dx.Study, halves: dict[str, Analyses], options: argparse.Namespace, budget: dict
) -> str:
    """The halves of the default fit show how far the finding moves with no change of prior."""
    if not (mice := ibl_priors.draw_mice(study, options.prior_mice)):
        return "No mouse was fitted under other priors."
    model = study.settings.model
    analyses = {
        f"Default ({model.concentration_shape:g}, {model.concentration_rate:g})": study.analysis,
        **{f"Default, {name.lower()}": half for name, half in halves.items()},
    }
    refits = ibl_priors.fit_priors(options.data, options.store, mice, **budget)
    analyses |= {title: refit.analysis for title, refit in refits.items()}
    onsets = {title: each.sel(mice).state_onsets() for title, each in analyses.items()}
    return f"Under other priors: {', '.join(mice)}\n\n{ibl_findings.priors_table(onsets)}"


def main() -> int:
    options = parse_options()
    budget = {
        "workers": options.workers,
        "min_sweeps": options.sweeps,
        "max_sweeps": options.sweeps,
    }
    study = dx.fit(options.data, options.store, **budget)
    report, results = study.report(), study.analysis.main()
    folder = report.with_name(f"{report.stem}_figures")
    save_figures(study, results, folder, options.format)
    halves = {}
    for name, chains in HALVES.items():
        print(f"Finding the states of {name.lower()}", file=sys.stderr)
        halves[name] = study.analysis.of_chains(chains, workers=options.workers)
    by_half = {name: half.main() for name, half in halves.items()}
    parts = [
        compare_priors(study, halves, options, budget),
        ibl_findings.verdicts_table(study.summary),
        ibl_findings.findings_table({"All chains": results, **by_half}),
        ibl_findings.halves_agreement(*by_half.values()),
        f"Report: {report}\nFigures: {folder}",
    ]
    print("", *parts, sep="\n\n")
    return int((study.summary["verdict"] == "failed").any())


if __name__ == "__main__":
    try:
        sys.exit(main())
    except dx.DihmmError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
