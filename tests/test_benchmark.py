"""The benchmark's meter and table, and that its commands still suit the command line."""

import sys
from importlib import import_module
from pathlib import Path

import pytest
import typer

from dihmm_xr.cli import app

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it starts processes as Unix does")


@pytest.fixture
def part(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "pipelines")
    return lambda name: import_module(f"benchmarking.{name}")


def test_the_memory_of_a_child_process_counts(part, tmp_path, monkeypatch):
    meter, seen = part("meter"), tmp_path / "seen"
    resident = meter._resident

    def noting(process):
        if (size := resident(process)) > 200e6:
            seen.touch()
        return size

    monkeypatch.setattr(meter, "_resident", noting)
    child = (
        "import os, time\nheld = b'x' * 200_000_000\n"
        f"for _ in range(600):\n    os.path.exists({str(seen)!r}) or time.sleep(0.05)"
    )
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert meter.measure_command([sys.executable, "-c", parent], tmp_path / "log").memory > 200


def test_a_command_that_fails_is_not_measured(part, tmp_path):
    with pytest.raises(ChildProcessError, match="no such mouse"):
        words = [sys.executable, "-c", "raise SystemExit('no such mouse')"]
        part("meter").measure_command(words, tmp_path / "log")


def test_only_growth_beyond_the_input_is_bold(part):
    cost = part("meter").Cost
    costs = {"usual": cost(1, 1, 50), "trials": cost(10, 10, 500), "draws": cost(30, 9, 900)}
    cells = {("fit", "python", size): each for size, each in costs.items()}
    assert part("table").markdown(cells, wall=False).splitlines()[-1] == (
        "| fit | python | 1.0 / 50 | 10.0 / 500 |  |  | **30.0** / **900** |"
    )


def test_every_command_is_understood(part, tmp_path):
    inputs = part("inputs")
    given = inputs.Inputs(inputs.Size(), tmp_path)
    for feature in filter(lambda each: each.command, part("features").FEATURES.values()):
        command, words = typer.main.get_command(app), feature.arguments(given)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert str(tmp_path) in str(command.make_context("dihmm", words).params)
