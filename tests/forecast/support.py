"""Stores that are fitted in this process, by short chains."""

import numpy as np

import dihmm_xr as dx
from dihmm_xr.posterior.draws import as_posterior
from dihmm_xr.sampling.chain import Chain
from dihmm_xr.store import create_store
from dihmm_xr.trials import coding_of, settings_of
from tests.study.stores import add_animals

BIASED, EXPERT, CONTRARY = [0, 0, 0.3, 2], [-4, 4, 0.2, 0], [0, 0, 0, -2.5]


def fitted(path, data, sweeps=150, **options):
    settings = dx.Settings(**{"labels": 6, "bins": 40, "mode_draws": 50} | options)
    trials = dx.read_trials(data, settings)

    def sample(own):
        chains = [Chain.start(own, settings.model, np.random.default_rng(n), n) for n in range(2)]
        for chain in chains:
            chain.advance(1, sweeps)
        draws = [chain.advance(sweeps // 2, 2) for chain in chains]
        stacked = {name: np.stack([each[name] for each in draws]) for name in draws[0]}
        return as_posterior(own, settings.model, stacked)

    stored = settings.updated(**settings_of(trials)).model_dump(mode="json")
    create_store(path, {"settings": stored, "coding": coding_of(trials)})
    add_animals(path, trials, settings=settings, posterior_of=sample)
    return dx.open_study(path)
