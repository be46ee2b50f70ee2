"""The model once more, slowly and from batch formulas, sharing nothing with the kernels."""

import math
from collections import Counter
from functools import cache

import numpy as np
from scipy import special


def posterior(rewards):
    """Degrees of freedom, location, and the scales of the mean and of the next reward."""
    n = len(rewards)
    mean = sum(rewards) / n if n else 0.0
    kappa, shape = 1 + n, 1 + n / 2
    rate = 1 + sum((x - mean) ** 2 for x in rewards) / 2 + n * mean**2 / (2 * kappa)
    scale = math.sqrt(rate / (shape * kappa))
    return 2 * shape, n * mean / kappa, scale, scale * math.sqrt(kappa + 1)


def density(rewards, x):
    freedom, centre, _, scale = posterior(rewards)
    peak = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2))
    tail = (1 + ((x - centre) / scale) ** 2 / freedom) ** (-(freedom + 1) / 2)
    return peak * tail / (scale * math.sqrt(freedom * math.pi))


def largest(laws):
    """For t laws as (freedom, location, scale), the chance that each draws the largest value."""
    freedom, centre, scale = np.array(laws, float).T[..., None]
    grid = np.sort((centre + scale * np.sinh(np.linspace(-9, 9, 1500))).ravel())
    below = special.stdtr(freedom, (grid - centre) / scale)
    middle = (below[:, 1:] + below[:, :-1]) / 2
    others = [np.delete(middle, arm, axis=0).prod(axis=0) for arm in range(len(laws))]
    return (np.diff(below) * others).sum(axis=1)


@cache
def best(context):
    return largest([posterior(rewards)[:3] for rewards in context])


def prior(contexts, current, jump, concentration):
    """Over the used contexts and one more, which is empty."""
    seats = np.array([*(sum(map(len, context)) for context in contexts), concentration])
    return jump * seats / seats.sum() + (1 - jump) * (np.arange(len(seats)) == current)


def drift(states, draws, agent):
    """A delay, one draw at a time."""
    for _ in range(draws):
        moved = Counter()
        for (contexts, current, path), weight in states.items():
            odds = prior(contexts, current, agent["jump_probability"], agent["concentration"])
            for context, chance in enumerate(odds):
                moved[contexts, context, path] += weight * chance
        states = moved
    return states


def histories(choices, agent):
    """The joint probability of the choices and of each history of contexts, given the rewards."""
    states, empty = {((), 0, ()): 1.0}, ((),) * choices.arms
    for trial, (arm, reward) in enumerate(zip(choices.arm, choices.reward, strict=True)):
        if trial and choices.session[trial] != choices.session[trial - 1]:
            states = drift(states, agent["delay"], agent)
        felt, following = reward * agent["reward_scale"], Counter()
        for (contexts, current, path), weight in states.items():
            odds = prior(contexts, current, agent["jump_probability"], agent["concentration"])
            offered = (*contexts, empty)
            wanted = odds @ [best(context)[arm] for context in offered]
            weight *= agent["lapse"] / choices.arms + (1 - agent["lapse"]) * wanted
            if not math.isnan(felt):
                odds = odds * [density(context[arm], felt) for context in offered]
            for chosen, chance in enumerate(odds / odds.sum()):
                after = contexts if math.isnan(felt) else credit(offered, chosen, arm, felt)
                following[after, chosen, (*path, chosen + 1)] += weight * chance
        states = following
    paths = Counter()
    for (_, _, path), weight in states.items():
        paths[path] += weight
    return paths


def credit(offered, chosen, arm, reward):
    context = list(offered[chosen])
    context[arm] = tuple(sorted((*context[arm], reward)))
    contexts = (*offered[:chosen], tuple(context), *offered[chosen + 1 :])
    return contexts if chosen == len(offered) - 1 else contexts[:-1]
