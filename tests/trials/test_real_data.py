"""Real animals, checked against their files read the plain way."""

import tarfile

import numpy as np
import pandas as pd
import pytest

from dihmm_xr.trials import describe_trials, read_trials
from tests.trials.helpers import assert_same_trials, refusal, values

IBL_CHOICE = {-1: 1, 1: 0, 0: -1}


@pytest.fixture(scope="module")
def native(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    with tarfile.open(test_data / "data" / "ibl_native.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_ks014_is_the_same_from_four_sources(test_data, native):
    csv = read_trials(test_data / "data" / "KS014.csv")
    assert (csv.sizes["trial"], int(csv["trial_session"].max())) == (10_310, 15)
    for source in (native / "ibl_alf", test_data / "data" / "ibl_training.parquet"):
        assert_same_trials(read_trials(source, animals="KS014"), csv)
    authors = read_trials(test_data / "oracles" / "KS014_prebias_fit_info.csv")
    assert_same_trials(authors, csv, ["animal", "trial_session", "choice", "trial_stimulus"])
    np.testing.assert_allclose(authors["features"], csv["features"], atol=1e-3)


def test_the_whole_population(test_data):
    path = test_data / "data" / "ibl_training.parquet"
    trials = read_trials(path)
    raw = pd.read_parquet(path).iloc[trials["source_row"].values]
    assert describe_trials(trials).startswith("66 animals, 1,492 sessions, 900,223 trials")
    np.testing.assert_array_equal(trials["choice"], raw["choice"].map(IBL_CHOICE))
    np.testing.assert_array_equal(trials["trial_session"], raw["session"] + 1)
    signed = raw["contrastRight"].abs().fillna(0) - raw["contrastLeft"].fillna(0)
    np.testing.assert_array_equal(trials["trial_stimulus"], signed)


def test_training_ends_where_the_blocks_begin(native):
    last = read_trials(native / "ibl_alf")["trial_session"].groupby("animal").max()
    assert last.to_series().to_dict() == {"DY_006": 7, "KS014": 15, "ZM_1093": 13}


def test_the_odd_sessions(native):
    trials = read_trials(native / "ibl_alf_odd", sessions="all")
    folders = set(values(trials, "source"))
    assert len(folders) == 14
    for folder in folders:
        choice = np.load(f"{folder}/_ibl_trials.choice.npy")
        found = trials["choice"].values[trials["source"].values == folder]
        assert found.tolist() == [IBL_CHOICE[code] for code in choice]
    responded = trials["choice"] >= 0
    agree = (trials["choice"] == trials["answer"]) == (trials["reward"] > 0)
    assert agree[responded].all()
    summary = describe_trials(trials)
    for oddity in ("0 in 565 trials", "and 81 others", "not as long as choice", "time is negative"):
        assert oddity in summary


def test_the_newer_tables(native):
    trials = read_trials(native / "ibl_alf_tables")
    assert trials["animal"].to_series().value_counts().to_dict() == {"fip_40": 568, "CQ002": 328}


def test_the_rat(test_data):
    path = test_data / "data" / "rat_W053.csv"
    assert "--right" in refusal(path)
    trials, raw = (
        read_trials(path, right=2, columns={"stimulus": "tone_a-tone_b"}),
        pd.read_csv(path),
    )
    np.testing.assert_array_equal(trials["choice"], raw["response"] - 1)
    np.testing.assert_array_equal(trials["trial_session"], raw["day"])
    np.testing.assert_array_equal(trials["trial_stimulus"] > 0, raw["answer"] == 2)
    assert "contradict" in refusal(path, right=1, columns={"stimulus": "tone_a-tone_b"})


def test_the_foraging_sessions(test_data):
    pynwb = pytest.importorskip("pynwb")
    trials = read_trials(test_data / "data" / "aind_foraging")
    assert sorted(trials["animal"].to_series().value_counts()) == [1, 225, 432, 555]
    for path in (test_data / "data" / "aind_foraging").glob("*.nwb"):
        own = trials["animal"].values == path.name.split("_")[0]
        with pynwb.NWBHDF5IO(path) as file:
            raw = file.read().trials.to_dataframe()
        np.testing.assert_array_equal(trials["choice"][own], raw["animal_response"].replace(2, -1))
        rewarded = raw["rewarded_historyL"] | raw["rewarded_historyR"]
        np.testing.assert_array_equal(trials["reward"][own], rewarded)
