import numpy as np
import pandas as pd
import pytest

import dihmm_xr as dx
from tests.sampling.conftest import client  # noqa: F401

BIASED, EXPERT = [0, 0, 0.3, 2], [-3, 3, 0.3, 0]


@pytest.fixture(scope="session")
def table():
    """Two small animals, each with two states that one alone cannot stand for."""
    schedule = [[(1, 120), (2, 120)], [(1, 120), (2, 130)], [(2, 110)]]
    animals = [
        dx.simulate_animal(
            [BIASED, EXPERT], schedule[:count], name=name, miss_rate=0.03, seed=count
        )
        for name, count in (("b", 3), ("a", 2))
    ]
    table = pd.concat(animals, ignore_index=True)
    return table.assign(rt=np.exp(np.random.default_rng(0).normal(table["true_state"], 0.3)))


@pytest.fixture(scope="session")
def trials(table):
    return dx.read_trials(table)
