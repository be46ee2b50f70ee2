from pathlib import Path

import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from dihmm_xr.store.names import fold, path_parts

PLAIN = ["KS014", "007", "NA", "Müller", "mouse 1", "CSHL_003", "NYU-06", "m1"]
AWKWARD = ["../x", "a/b", "<b>", "=1+1", "M1", ".", "..", "zarr.json", "nul", "a\\b", "x" * 300]


def test_names_survive_as_text_and_stay_inside_the_store(publish, tmp_path):
    for value, name in enumerate(PLAIN + AWKWARD):
        store = publish(name, value)
    assert sorted(store.records) == sorted(PLAIN + AWKWARD)
    assert [path.name for path in tmp_path.iterdir()] == [Path(store.location).name]
    for value, name in enumerate(PLAIN + AWKWARD):
        assert (store.parts[name] == name) == (name in PLAIN)
        assert store.load(name, "states")["x"].max() == value
        home = f"animals/{store.parts[name]}"
        assert xr.open_zarr(store.location, group=home, consolidated=False).attrs["name"] == name


@given(st.lists(st.text() | st.text("aAßs.~/ é\u0301", max_size=3), unique=True), st.data())
def test_parts_are_distinct_on_any_file_system_and_never_move(names, data):
    first = path_parts(names[: data.draw(st.integers(0, len(names)))])
    parts = path_parts(names, first)
    assert first.items() <= parts.items()
    assert len({fold(part) for part in parts.values()}) == len(names)
    for part in parts.values():
        assert part == part.strip(". ") and part and not set(part) & set('/\\:*?"<>|[]\0\n')
