"""Each feature as a command and as a call, and the dimensions that its cost depends on."""

from collections.abc import Callable
from dataclasses import dataclass

import dihmm_xr as dx
from benchmarking.inputs import Inputs
from dihmm_xr.posterior.aggregate import aggregate

DIMENSIONS = ("trials", "sessions", "animals", "draws")
OF_DATA, OF_ONE_ANIMAL = DIMENSIONS[:3], ("trials", "sessions", "draws")
FIRST, SIMULATIONS, PARTICLES, AGENTS_AN_ANIMAL = "sim_1", 200, 256, 10


@dataclass(frozen=True)
class Feature:
    """In `command`, `{0}` is the `Inputs` and `{agents}` follows from its size."""

    call: Callable[[Inputs], object]
    command: str = ""
    grows_with: tuple[str, ...] = DIMENSIONS
    needs: tuple[str, ...] = ()
    compiles: bool = False
    """Whether it has numba code besides the sampler's, which a first run may have to compile."""

    def arguments(self, given: Inputs) -> list[str]:
        """The command's words."""
        return [word.format(given, agents=_agents(given)) for word in self.command.split()]


def _agents(given: Inputs) -> int:
    return AGENTS_AN_ANIMAL * given.size.animals


def _study(given: Inputs) -> dx.Study:
    return dx.open_study(given.store)


def _find_states(given: Inputs) -> None:
    store = _study(given).store
    trials, posterior = store.load(FIRST, "trials"), store.read(FIRST, "posterior", dask=False)
    aggregate(trials, posterior, store.settings.states)["states"].compute(scheduler="sync")


def _one_of_many(given: Inputs) -> None:
    dx.open_study(given.copies).sel(animal=f"{FIRST}_0", session=1, state=1).compute()


def _figures(given: Inputs) -> None:
    plot = _study(given).plot
    dx.save_figure(plot.overview(FIRST), given.out / "overview.pdf")
    plot.session(FIRST, 1)
    plot.modes(FIRST)


def _compare(given: Inputs) -> None:
    study = _study(given)
    groups = [("a", "b")[at % 2] for at in range(len(study))]
    study.annotate({"animal": study.animals, "group": groups}).compare("group")


def _recovery(given: Inputs) -> None:
    dx.check_recovery(given.csv, given.config, scenarios="three_short", to=given.out, workers=1)


_RUNNING = "--config {0.config} --workers 1"
_STORE = ("store",)
FEATURES = {
    "read": Feature(lambda given: dx.read_trials(given.csv), "inspect {0.csv}", OF_DATA),
    "read-parquet": Feature(lambda given: dx.read_trials(given.parquet), "", OF_DATA, ("parquet",)),
    "read-folder": Feature(lambda given: dx.read_trials(given.files), "", OF_DATA, ("files",)),
    "simulate": Feature(
        lambda given: given.simulated(given.size.sessions),
        "simulate --to {0.out}/trials.csv --trials {0.size.trials} --sessions {0.size.sessions} "
        "--animals {0.size.animals}",
        OF_DATA,
    ),
    "fit": Feature(
        lambda given: dx.fit(given.csv, given.out, given.config, workers=1),
        f"fit {{0.csv}} --store {{0.out}} --no-report {_RUNNING}",
    ),
    "states": Feature(_find_states, "", OF_ONE_ANIMAL, _STORE),
    "status": Feature(lambda given: repr(_study(given)), "status {0.store}", ("animals",), _STORE),
    "sel": Feature(lambda given: _study(given).sel().compute(), needs=_STORE),
    "sel-one": Feature(_one_of_many, needs=("store", "copies")),
    "export": Feature(
        lambda given: _study(given).export(given.out),
        "export {0.store} --to {0.out}",
        OF_DATA,
        _STORE,
    ),
    "report": Feature(
        lambda given: _study(given).report(given.out / "report.html"),
        "report {0.store} --to {0.out}/report.html",
        needs=_STORE,
    ),
    "figures": Feature(_figures, "", OF_ONE_ANIMAL, _STORE),
    "population": Feature(lambda given: _study(given).analysis.main(), "", OF_DATA, _STORE),
    "compare": Feature(_compare, "", OF_DATA, _STORE),
    "cv": Feature(
        lambda given: dx.cross_validate(
            given.csv, given.config, run_folds=1, to=given.out, workers=1
        ),
        f"validate cv {{0.csv}} --run-folds 1 --to {{0.out}} {_RUNNING}",
    ),
    "ppc": Feature(
        lambda given: dx.check_predictions(
            given.store, simulations=SIMULATIONS, to=given.out, workers=1
        ),
        f"validate ppc {{0.store}} --simulations {SIMULATIONS} --to {{0.out}} --workers 1",
        needs=_STORE,
    ),
    "recovery": Feature(
        _recovery,
        f"validate recovery {{0.csv}} --scenario three_short --to {{0.out}} {_RUNNING}",
        ("trials", "draws"),
    ),
    "apply": Feature(
        lambda given: _study(given).apply(given.later, particles=PARTICLES, workers=1),
        f"apply {{0.store}} {{0.later}} --particles {PARTICLES} --to {{0.out}}/new.csv --workers 1",
        needs=("store", "later"),
        compiles=True,
    ),
    "context-simulate": Feature(
        lambda given: dx.context.simulate(given.schedule, runs=_agents(given)),
        "context simulate {0.schedule} --runs {agents} --to {0.out}",
        OF_DATA,
        compiles=True,
    ),
    "context-fit": Feature(
        lambda given: dx.context.fit(given.csv, given.out, given.config, animals=FIRST, workers=1),
        f"context fit {{0.csv}} --animal {FIRST} --store {{0.out}} {_RUNNING}",
        ("trials", "sessions"),
        compiles=True,
    ),
}
