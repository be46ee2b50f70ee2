"""What happened on each trial, and whether its parts tell one story."""

import numpy as np

from dihmm_xr.schema.trials import NONE, RIGHT
from dihmm_xr.settings.data import DataSettings
from dihmm_xr.trials.measures import NO_STIMULUS, read_reward, read_rt, read_stimulus
from dihmm_xr.trials.roles import Roles
from dihmm_xr.trials.sides import decode_sides
from dihmm_xr.trials.table import Findings, Table, count, group_index, listing

# A contradiction is a correlation this negative, and this many standard errors below 0.
CORRELATION, STANDARD_ERRORS = -0.15, 5.0
# Or not one trial that agrees: among this many of a session, or of a whole animal.
SESSION_TRIALS, ANIMAL_TRIALS = 20, 4


def decode(
    table: Table, roles: Roles, settings: DataSettings, findings: Findings
) -> dict[str, np.ndarray]:
    """The variables of the schema that the roles give."""
    problems = len(findings.problems)
    values = decode_sides(table, roles, settings, findings)
    sides = {"answer": values["answer"]} if "answer" in values else {}
    if "reward" in roles:
        values["reward"] = read_reward(table, roles["reward"], findings)
    if "stimulus" in roles:
        values["trial_stimulus"], sides["stimulus"] = read_stimulus(
            table, roles["stimulus"], values, settings, findings
        )
        values.setdefault("answer", sides["stimulus"])
        if (blank := np.isnan(values["trial_stimulus"]) & (values["choice"] != NONE)).any():
            findings.problems.append(
                f"The stimulus ({roles['stimulus'].describe('stimulus')}) is missing in "
                f"{table.places(blank)}. Fill it in, or leave the choice empty; {NO_STIMULUS}."
            )
    if "rt" in roles:
        values["rt"] = read_rt(table, roles["rt"], findings)
    if len(findings.problems) == problems:
        _check_agreement(table, values, sides, findings)
    return values


def _check_agreement(
    table: Table, values: dict[str, np.ndarray], sides: dict[str, np.ndarray], findings: Findings
) -> None:
    choice, reward = values["choice"], values.get("reward")
    if len(sides) == 2:
        known = (sides["answer"] != NONE) & (sides["stimulus"] != NONE)
        expected, seen = (sides[name] == RIGHT for name in ("stimulus", "answer"))
        _compare(table, expected, seen, known, "the answer is against the stimulus", findings)
    for name, side in sides.items() if reward is not None else ():
        known = (choice != NONE) & (side != NONE) & ~np.isnan(values["reward"])
        claim = f"the reward does not follow whether the choice matches the {name}"
        _compare(table, choice == side, values["reward"] > 0, known, claim, findings)
    if reward is not None and (free := (choice == NONE) & (reward > 0)).any():
        findings.notes.append(f"{count(free.sum(), 'trial')} had a reward but no response.")


def _compare(
    table: Table,
    expected: np.ndarray,
    seen: np.ndarray,
    known: np.ndarray,
    claim: str,
    findings: Findings,
) -> None:
    """Stop where two things that should go together are opposed, in an animal or in a session."""
    if not (differing := known & (expected != seen)).any():
        return
    animal, session = (table.keys[key] for key in ("animal", "session"))
    cells = np.where(known, 2 * expected + seen, 4)
    if (opposed := _opposed(cells, animal.codes.astype(int), ANIMAL_TRIALS)).any():
        where = listing(animal[opposed].unique())
    elif (
        opposed := _opposed(cells, group_index(animal.codes, session.codes), SESSION_TRIALS)
    ).any():
        names = zip(session[opposed], animal[opposed], strict=True)
        where = listing((f"session {label} of {name}" for label, name in dict.fromkeys(names)), 4)
    else:
        findings.notes.append(f"{claim.capitalize()} in {table.places(differing)}.")
        return
    findings.problems.append(
        f"The columns contradict each other for {where}: {claim}, as in "
        f"{table.places(differing & opposed)}. If the choices are mirrored, give --right VALUE; "
        "if the stimulus is, give --stimulus-positive left (or right). Where the task reverses "
        f"the rule, {NO_STIMULUS}, and --feature NAME adds its column."
    )


def _opposed(cells: np.ndarray, groups: np.ndarray, least_trials: int) -> np.ndarray:
    """The rows of those groups whose two-by-two table of expected and seen leans the wrong way."""
    counts = np.bincount(5 * groups + cells, minlength=5 * (groups.max() + 1)).reshape(-1, 5)
    neither, only_seen, only_expected, both = counts[:, :4].T.astype(float)
    trials = neither + only_seen + only_expected + both
    margins = (neither + only_seen) * (only_expected + both)
    margins *= (neither + only_expected) * (only_seen + both)
    correlation = (neither * both - only_seen * only_expected) / np.sqrt(np.maximum(margins, 1))
    clear = (correlation < CORRELATION) & (correlation * np.sqrt(trials) < -STANDARD_ERRORS)
    never = (neither + both == 0) & (only_seen > 0) & (trials >= least_trials)
    return (clear | never)[groups]
