import socket
from html import escape
from html.parser import HTMLParser

import pytest

import dihmm_xr as dx
from dihmm_xr.study.exploring import explorer_server
from tests.study.stores import AWKWARD

pytestmark = pytest.mark.filterwarnings("error")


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


def test_every_animal_is_marked_and_nothing_points_outside_the_file(study, tmp_path):
    html = study.report(tmp_path / "new/report.html").read_text()
    page = Page(html)
    assert page.text["h2"] == ["Population", "Animals", "learner", "quick", "Settings"]
    assert {"converged", "unconverged", "failed"} <= set(page.text["span"])
    assert "The chain broke." in page.text["td"]
    assert not {"nan", "nan%", "None"} & set(page.text["td"])
    links = [found[name] for _, found in page.elements for name in ("src", "href") if name in found]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert "default-src 'none'" in html and str(tmp_path.parent) not in html


def test_the_users_text_stays_text(awkward_study, tmp_path):
    html = awkward_study.report(tmp_path).read_text(encoding="utf-8")
    page = Page(html)
    assert set(AWKWARD) <= set(page.text["a"]) & set(page.text["h2"])
    assert not {"b", "u", "s", "em"} & {tag for tag, _ in page.elements}
    assert escape("<i>odd.zarr") in html and "@SUM(<em>)" in page.text["td"]
    assert any("day2 &amp;" in option for option in page.text["option"])


def test_a_task_with_no_stimulus_gives_the_reason(bandit_study, tmp_path):
    assert "The task has no stimulus" in bandit_study.report(tmp_path).read_text()


def test_a_report_replaces_an_earlier_one_but_no_file_of_the_users(study, tmp_path):
    path = study.report(tmp_path / "notes.html")
    assert Page(study.report(path, "quick").read_text()).text["h2"] == [
        "Animals",
        "quick",
        "Settings",
    ]
    path.write_text("<h1>My notes</h1>")
    with pytest.raises(dx.InputError, match="is not a report"):
        study.report(path)
    assert path.read_text() == "<h1>My notes</h1>"


def test_the_explorer_refuses_a_port_that_is_taken(study):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(dx.InputError, match="use"):
        explorer_server(study.store, port=taken.getsockname()[1])
