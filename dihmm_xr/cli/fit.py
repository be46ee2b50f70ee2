"""`dihmm fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dihmm_xr.cli.cluster import Scheduler, SchedulerFile, Workers, check_cluster, cluster_client
from dihmm_xr.cli.reading import Data, with_reading_options
from dihmm_xr.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

    from dihmm_xr.settings import Settings
    from dihmm_xr.study.fitting import Request

ANIMAL_FAILED = 1

_SAMPLING = "Sampling"

StoreOption = Annotated[
    str | None, typer.Option(metavar="PATH|URL", help="By default stores/mice.zarr, for mice.csv.")
]
Update = Annotated[
    bool, typer.Option("--update", help="Refit the animals whose trials or settings changed.")
]


@with_reading_options
def fit(
    data: Data,
    settings: "Settings",
    store: StoreOption = None,
    update: Update = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would happen to each animal, and stop.")
    ] = False,
    report: Annotated[bool, typer.Option(help="Write the report at the end.")] = True,
    chains: Annotated[
        int | None, typer.Option(help="Chains for each animal: 4.", rich_help_panel=_SAMPLING)
    ] = None,
    max_sweeps: Annotated[
        int | None,
        typer.Option(
            help="The budget of a chain: 48,000. A larger one later continues the same chains.",
            rich_help_panel=_SAMPLING,
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="The same seed gives the same draws: 0.", rich_help_panel=_SAMPLING),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    scheduler_file: SchedulerFile = None,
) -> None:
    """Fit each animal to convergence, find its states and write the report.

    The same command again resumes. The exit status is 0 when done, 1 when an animal failed and 2
    for bad input.

    Example: `dihmm fit mice.csv --store stores/mice.zarr`
    """
    from dihmm_xr.study.fitting import Request
    from dihmm_xr.trials import read_trials

    check_cluster(workers, scheduler, scheduler_file)
    settings = settings.updated(chains=chains, max_sweeps=max_sweeps, seed=seed)
    store = store or default_store(data)
    request = Request(read_trials(data, settings), store, settings, update or dry_run)
    if dry_run:
        _print_plan(request, update)
        return
    with cluster_client(workers, scheduler, scheduler_file) as client:
        run_and_report(request, client=client, workers=workers, report=report)


def run_and_report(
    request: "Request",
    *,
    client: "Client | None" = None,
    workers: int | None = None,
    report: bool = True,
) -> None:
    """Fit, print the summary and write the report; exit with status 1 if an animal failed."""
    from dihmm_xr.study.fitting import has_failed
    from dihmm_xr.study.study import open_study

    try:
        records = request.run(client=client, workers=workers, progress=True)
    except (KeyboardInterrupt, SystemExit):
        typer.echo("The fit has stopped. The same command resumes it.", err=True)
        raise
    print(f"\nStore:  {request.location}", flush=True)
    if report and any(record.finished for record in records):
        print(f"Report: {open_study(request.location).report()}")
    if any(map(has_failed, records)):
        raise typer.Exit(ANIMAL_FAILED)


def default_store(data: list[str]) -> str:
    """The store that is named after the data."""
    from dihmm_xr.trials.sources.files import unpacked

    if len(data) > 1:
        raise InputError("With several DATA, name the store: --store stores/NAME.zarr.")
    return str(Path("stores", f"{unpacked(Path(data[0]).resolve()).stem}.zarr"))


def _print_plan(request: "Request", update: bool) -> None:
    from dihmm_xr.store import find_store
    from dihmm_xr.trials import describe_trials

    plan = request.plan(find_store(request.location))
    print(describe_trials(plan.trials, brief=True), end="\n\n")
    for change in plan.shared_changes:
        print(f"For the whole store: {change}")
    for job in sorted(plan.jobs, key=lambda job: job.name):
        own = [change for change in job.changes if change not in plan.shared_changes]
        print(f"{job.name}: {job.action}" + (f" ({'; '.join(own)})" if own else ""))
    if not update and (plan.shared_changes or any(job.changes for job in plan.jobs)):
        print("These changes need --update.")
    print("Nothing was written.")
