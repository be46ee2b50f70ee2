import inspect

import pytest

from pipelines import write_api


def test_the_page_is_current():
    current = write_api.PAGE.read_text("utf-8") == write_api.reference()
    assert current, "Run `uv run python pipelines/write_api.py`."


@pytest.mark.parametrize(("prefix", "owner"), write_api.SECTIONS.values())
def test_every_public_name_is_documented(prefix, owner):
    members = write_api.members(owner)
    assert members
    assert [name for name, member in members.items() if not inspect.getdoc(member)] == []
