"""The manual's examples run as written."""

import re
from pathlib import Path

import hvplot
import matplotlib.pyplot as plt
import pytest

from dihmm_xr.trials import demo_cohort
from tests.study.stores import add_animals

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def after_the_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    add_animals(folder / "stores/demo.zarr", demo_cohort())
    yield folder
    hvplot.extension("bokeh")
    plt.close("all")


def run(page):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return names


@pytest.mark.filterwarnings("ignore:invalid value")  # ArviZ, on the constant statistic
def test_results(after_the_demo, monkeypatch):
    monkeypatch.chdir(after_the_demo)
    names = run("results.md")
    assert names["part"]["weights"].notnull().all()
    joined = names["mine"].query("subject == 'sim_1'")
    assert (joined["state"].fillna(0) == names["animal"]["states/trial_state"].values).all()
    assert "sim_3" in names["study"].report().read_text("utf-8")


def test_states(after_the_demo, monkeypatch):
    monkeypatch.chdir(after_the_demo)
    names = run("states.md")
    assert names["mean_matrix"].shape == (100, 100)
    assert names["finer"]["trial_state"].max() > 1


def test_figures(after_the_demo, monkeypatch):
    monkeypatch.chdir(after_the_demo)
    run("figures.md")
    assert (after_the_demo / "figures/overview.pdf").read_bytes().startswith(b"%PDF")
    assert "Stage 3" in (after_the_demo / "figures/stages.svg").read_text("utf-8")
