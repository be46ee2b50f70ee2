"""Install the last commit as a user would, and run it outside the checkout.

    python pipelines/check_install.py mice.csv --route wheel --route git
    python pipelines/check_install.py mice.csv --route conda --read-only

Needs git, uv and, for the conda route, micromamba, mamba or conda. Each route takes a few minutes.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import nbformat

REPOSITORY = Path(__file__).resolve().parents[1]
BUDGET = ("--max-sweeps", "100")
NOISE = re.compile(r"Warning|WARNING|Traceback|\x1b")
PROGRESS = re.compile(r"^\[\d+:\d\d\] ", re.MULTILINE)
FIT = """
import sys
import dihmm_xr as dx

assert dx.__file__.startswith(sys.prefix), dx.__file__
table = dx.simulate_animal([[0, 0, 0, 2], [-3, 3, 0, 0]], [[(1, 200)], [(2, 200)]])
study = dx.fit(table, "{name}.zarr", chains=2, max_sweeps=100)
assert study.animals == ["simulated"]
"""
RUN_NOTEBOOK = """
import nbclient, nbformat, traitlets.config

config = traitlets.config.Config(KernelManager={"transport": "ipc"})  # Jupyter warns of TCP.
[cell] = nbclient.execute(nbformat.read("fit.ipynb", 4), config=config).cells
print(*(output.get("text", "") for output in cell.outputs), sep="")
"""


def run(*command: Any, **options: Any) -> str:
    """The command's output, as a log file would have it."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        raise SystemExit(f"{done.stdout}\nStatus {done.returncode}: {' '.join(map(str, command))}")
    return done.stdout


def from_wheel(source: Path, prefix: Path) -> None:
    run("uv", "build", cwd=source)
    run("uv", "venv", prefix, cwd=source)
    add(prefix, *source.glob("dist/*.whl"))


def from_git(source: Path, prefix: Path) -> None:
    run("uv", "venv", prefix, cwd=source)
    add(prefix, f"git+{source.as_uri()}")


def from_conda(source: Path, prefix: Path) -> None:
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), "conda")
    # Copies, because a change of permissions would reach conda's cache through hard links.
    copying = os.environ | {"CONDA_ALWAYS_COPY": "true", "MAMBA_ALWAYS_COPY": "true"}
    arguments = ("env", "create", "--yes", "--file", "environment.yml", "--prefix", prefix)
    run(conda, *arguments, cwd=source, env=copying)


ROUTES = {"wheel": from_wheel, "git": from_git, "conda": from_conda}


def add(prefix: Path, *packages: Any) -> None:
    run("uv", "pip", "install", "--link-mode=copy", "--python", prefix, *packages, cwd=prefix)


def ordinary_user(prefix: Path, home: Path, read_only: bool) -> dict[str, Any]:
    """Options of `run` for someone with an empty home, and nothing of this process's settings."""
    environment = {"HOME": str(home), "PATH": f"{prefix / 'bin'}:{os.defpath}", "LANG": "C.UTF-8"}
    options: dict[str, Any] = {"cwd": home, "env": environment}
    if read_only:
        run("chmod", "-R", "a+rX,a-w", prefix)
        if os.geteuid() == 0:  # Root ignores permissions.
            prefix.parent.chmod(0o755)
            run("chown", "-R", "nobody", home)
            options |= {"user": "nobody", "group": 65_534, "extra_groups": []}
        run("test", "!", "-w", next(prefix.glob("lib/*/site-packages/dihmm_xr/kernels")), **options)
    return options


def prepare(home: Path, data: Path) -> dict[str, tuple[str, ...]]:
    """Put the user's files in their home, and return what they will run."""
    home.mkdir()
    shutil.copyfile(data, home / data.name)
    (home / "fit.py").write_text(FIT.format(name="script"), encoding="utf-8")
    cell = nbformat.v4.new_code_cell(FIT.format(name="notebook"))
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), home / "fit.ipynb")
    return {
        "demo": ("dihmm", "demo", *BUDGET),
        "fit": ("dihmm", "fit", data.name, "--store", "own.zarr", *BUDGET),
        "script": ("python", "fit.py"),
        "notebook": ("python", "-c", RUN_NOTEBOOK),
    }


def check(route: str, folder: Path, data: Path, read_only: bool) -> None:
    source, prefix, home = (folder / name for name in ("source", "install", "home"))
    print(f"{route}: installing", flush=True)
    run("git", "clone", REPOSITORY, source)
    ROUTES[route](source, prefix)
    shutil.rmtree(source)
    # Beside the install, so that Jupyter's packages hide no missing dependency from the commands.
    add(prefix, "--target", folder / "jupyter", "nbclient", "ipykernel")
    commands = prepare(home, data)
    user = ordinary_user(prefix, home, read_only)
    for name, command in commands.items():
        if name == "notebook":
            user["env"]["PYTHONPATH"] = str(folder / "jupyter")
        began, log = time.monotonic(), run(*command, **user)
        if NOISE.search(log) or not PROGRESS.search(log):
            raise SystemExit(f"{log}\nThe log of the {name} has a warning, or no plain progress.")
        print(f"{route}: the {name} ran in {time.monotonic() - began:.0f} s", flush=True)
    run("test", "-s", "stores/demo.html", "-a", "-s", "own.html", **user)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a table that `dihmm fit` reads with no options")
    parser.add_argument("--route", action="append", choices=ROUTES, help="by default all")
    parser.add_argument("--read-only", action="store_true", help="forbid writing to the install")
    arguments = parser.parse_args()
    if not arguments.data.is_file():
        parser.error(f"there is no file {arguments.data}")
    for route in arguments.route or ROUTES:
        with tempfile.TemporaryDirectory() as folder:
            check(route, Path(folder), arguments.data, arguments.read_only)
    print("Every route passed.")


if __name__ == "__main__":
    main()
