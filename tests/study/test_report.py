import os
import re
import shutil
import subprocess
from html import escape
from html.parser import HTMLParser

import pytest

import dihmm_xr as dx
from tests.study.stores import AWKWARD

pytestmark = pytest.mark.filterwarnings("error")

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
needs_browser = pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")


class Page(HTMLParser):
    """A page's elements, and the text directly inside each kind of them."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.elements and data.strip():
            self.text.setdefault(self.elements[-1][0], []).append(data.strip())


def in_browser(path, profile, then=""):
    """The page once its scripts have run, and the browser's complaints about it."""
    if then:
        path.write_text(path.read_text().replace("</body>", f"<script>{then}</script></body>"))
    flags = "disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update headless dump-dom enable-logging=stderr"
    flags += " virtual-time-budget=60000"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [BROWSER, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={profile}"]
    done = subprocess.run([*command, path.as_uri()], capture_output=True, text=True, timeout=300)
    console = [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
    return Page(done.stdout), [line for line in console if "setting log level" not in line]


def drawn(page):
    return [found.get("data-drawn") for _, found in page.elements if found.get("class") == "animal"]


def test_every_animal_is_marked_and_nothing_points_outside_the_file(study, tmp_path):
    html = study.report(tmp_path / "new/report.html").read_text()
    page = Page(html)
    assert page.text["h2"] == ["learner", "quick", "Settings"]
    assert {"converged", "unconverged", "failed"} <= set(page.text["span"])
    assert "The chain broke." in page.text["td"]
    assert not {"nan", "nan%", "None"} & set(page.text["td"])
    links = [found[name] for _, found in page.elements for name in ("src", "href") if name in found]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert "default-src 'none'" in html and str(tmp_path.parent) not in html


def test_the_users_text_stays_text(awkward_study, tmp_path):
    html = awkward_study.report(tmp_path).read_text(encoding="utf-8")
    page = Page(html)
    assert set(AWKWARD) == set(page.text["a"]) <= set(page.text["h2"])
    assert not {"b", "u", "s", "em"} & {tag for tag, _ in page.elements}
    assert escape("<i>odd.zarr") in html and "@SUM(<em>)" in page.text["td"]
    assert any("day2 &amp;" in option for option in page.text["option"])


def test_a_task_with_no_stimulus_gives_the_reason(bandit_study, tmp_path):
    assert "The task has no stimulus" in bandit_study.report(tmp_path).read_text()


def test_a_report_replaces_an_earlier_one_but_no_file_of_the_users(study, tmp_path):
    path = study.report(tmp_path / "notes.html")
    assert Page(study.report(path, "quick").read_text()).text["h2"] == ["quick", "Settings"]
    path.write_text("<h1>My notes</h1>")
    with pytest.raises(dx.InputError, match="is not a report"):
        study.report(path)
    assert path.read_text() == "<h1>My notes</h1>"


@needs_browser
def test_a_browser_draws_every_figure_and_steps_through_sessions(study, tmp_path):
    step = """const waiting = setInterval(() => {
        if (!document.querySelector("[data-drawn=finished]")) return;
        clearInterval(waiting);
        for (const _ of [1, 2]) document.querySelector('[data-step="1"]').click();
    }, 50);"""
    page, complaints = in_browser(study.report(tmp_path, "learner"), tmp_path / "profile", step)
    assert complaints == [] and drawn(page) == ["finished"]
    plots = [found for _, found in page.elements if "bk-Figure" in (found.get("class") or "")]
    assert len(plots) == 3 + 2 + 4 + 8 + 3
    # Two steps on from session 2 is session 4, whose states come first among the legends.
    legends = [text for text in page.text["i"] if re.fullmatch(r"State \d", text)]
    assert legends[:2] == ["State 3", "State 4"]


@needs_browser
def test_a_browser_opens_the_linked_animal_among_many(awkward_study, tmp_path):
    follow = 'document.querySelectorAll("#animals a")[2].click();'
    page, complaints = in_browser(awkward_study.report(tmp_path), tmp_path / "profile", follow)
    assert complaints == []
    assert drawn(page) == ["finished", None, "finished"] + [None] * (len(AWKWARD) - 3)
