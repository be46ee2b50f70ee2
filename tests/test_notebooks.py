"""Each tutorial runs in a real kernel, on its simulated data."""

import re

import nbclient
import nbformat
import pytest

from tests.manual import NOTEBOOKS, name_of

FIGURE = "application/vnd.holoviews_exec.v0+json"

pytestmark = pytest.mark.parametrize("path", NOTEBOOKS, ids=name_of)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_it_is_kept_without_outputs_and_points_to_real_data(path):
    cells = code_cells(nbformat.read(path, as_version=4))
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert re.search(r"^DATA\b.* = None\b.*# Or ", cells[0].source, re.MULTILINE)


def test_it_runs_and_draws_without_a_warning(path, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")  # Each further worker costs seconds to start.
    notebook = nbclient.execute(nbformat.read(path, as_version=4), cwd=tmp_path, timeout=1200)
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    printed = "".join(output.get("text", "") for output in outputs)
    assert not re.search("Warning|WARNING|Traceback|failed", printed), printed
    for cell in code_cells(notebook):
        if "plot" in cell.source.splitlines()[-1]:
            assert any(FIGURE in output.get("data", ()) for output in cell.outputs), cell.source
