import pickle
import re
from pathlib import Path

import pytest

from dihmm_xr.errors import InputError
from dihmm_xr.settings import Settings

SECTIONS = {name: type(field.default) for name, field in Settings.model_fields.items()}
NAMES = [name for section in SECTIONS.values() for name in section.model_fields]


def test_the_preset_paper_has_the_printed_prior_and_16_chains():
    paper = Settings.load(preset="paper")
    assert (paper.model.concentration_shape, paper.model.concentration_rate) == (0.01, 0.01)
    assert paper.sampler.chains == 16


def test_arguments_override_the_file_which_overrides_the_preset(tmp_path):
    file = tmp_path / "study.toml"
    file.write_text(
        '\ufeffpreset = "paper"\n[sampler]\nchains = 8\nseed = 3\n'
        '[data]\nright = 2\nanimals_table = "mice.csv"\ncolumns = {session = "day"}\n',
        encoding="utf-8",
    )
    settings = Settings.load(file, seed=5, max_sweeps=None, columns={"choice": "lever"})
    assert (settings.sampler.chains, settings.sampler.seed) == (8, 5)
    assert settings.model.concentration_rate == 0.01
    assert settings.data.right == "2"
    assert settings.data.columns == {"session": "day", "choice": "lever"}
    assert settings.data.animals_table == tmp_path / "mice.csv"


@pytest.mark.parametrize(
    ("given", "hint"),
    [
        ({"model": {"lables": 3}}, "'model.labels'"),
        ({"model": {"chains": 3}}, "'sampler.chains'"),
        ({"max-sweeps": 3}, "'sampler.max_sweeps'"),
        ({"modle": {}}, "'model'"),
        ({"columns": {"sesion": "day"}}, "'session'"),
        ({"preset": "papr"}, "'paper'"),
    ],
)
def test_a_misspelt_key_suggests_the_right_one(given, hint):
    with pytest.raises(InputError, match=f"Did you mean {hint}"):
        Settings.load(**given)


def test_all_bad_values_come_in_one_message():
    with pytest.raises(InputError) as caught:
        Settings(labels=65, sessions="0:3", perseveration_decay=float("nan"))
    for name in ("model.labels = 65", "64", "data.sessions", "features.perseveration_decay"):
        assert name in str(caught.value)


@pytest.mark.parametrize("text", [None, "[model\n", "model = 3\nlabels = 2"])
def test_a_missing_or_broken_file_is_an_input_error(tmp_path, text):
    if text:
        (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError):
        Settings.load(tmp_path / "study.toml")


def test_settings_survive_json_and_the_way_to_a_worker():
    settings = Settings(stimulus_table={0.5: 0.9}, features=["bias"], animals="007", labels=4)
    assert Settings(**settings.model_dump(mode="json")) == settings
    assert Settings(**settings.given()) == settings
    assert pickle.loads(pickle.dumps(settings)) == settings


def test_a_name_alone_identifies_each_setting():
    assert len({*NAMES, *SECTIONS}) == len(NAMES) + len(SECTIONS)


def test_the_manual_lists_every_setting_and_its_example_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"`{name}`" not in page] == []
    (tmp_path / "study.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert Settings.load(tmp_path / "study.toml").data.right == "2"
