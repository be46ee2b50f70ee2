"""The pages and notebooks that users read, and the command lines in them."""

import re
import shlex
from pathlib import Path

import nbformat
import typer

from dihmm_xr.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("[a-z]*/README.md")])
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def text_of(path):
    if path.suffix == ".md":
        return path.read_text("utf-8")
    cells = nbformat.read(path, as_version=4).cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def blocks(path, language):
    return [code for kind, code in FENCED.findall(text_of(path)) if kind == language]


def prose(path):
    return FENCED.sub("", text_of(path))


def parse(line):
    """Take a line that starts with `dihmm` as the program would, and run nothing."""
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    if hasattr(command, "commands"):
        assert words in ([], ["--help"], ["--version"]), f"No such command: {line}"
    elif "--help" not in words:
        command.make_context("dihmm", words)
    return command
