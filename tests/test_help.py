import re

import pytest
from typer.testing import CliRunner

from dihmm_xr.cli import app
from pipelines.write_api import commands
from tests.manual import parse

COMMANDS = dict(commands())


@pytest.mark.parametrize("path", COMMANDS)
def test_help_shows_an_example_that_parses(path):
    shown = CliRunner().invoke(app, [*path.split()[1:], "--help"], env={"COLUMNS": "200"})
    assert shown.exit_code == 0
    [example] = re.findall(r"Example: `?(dihmm [^`\n]+)", COMMANDS[path].help)
    assert example.startswith(path)
    assert example in re.sub(r"\x1b\[[\d;]*m", "", shown.output)
    parse(example)


@pytest.mark.parametrize("path", COMMANDS)
def test_every_argument_and_option_is_explained(path):
    assert [parameter.name for parameter in COMMANDS[path].params if not parameter.help] == []


@pytest.mark.parametrize(
    "line",
    ["dihmm fits a.csv", "dihmm fit", "dihmm fit a.csv --sweeps 1", "dihmm demo --workers some"],
)
def test_a_wrong_line_does_not_parse(line):
    with pytest.raises(Exception, match=r"No such|Missing|valid integer"):
        parse(line)
