import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from dihmm_xr.store import layout, leases
from dihmm_xr.store.leases import LeaseError, Writer, is_leased


def rewrite_heartbeat(writer, **changes):
    path = f"{layout.WRITERS}/{writer.id}"
    writer.files.write_group(path, writer.files.read_group(path) | changes)


def test_one_writer_to_an_animal_and_many_to_a_store(store):
    with Writer(store.files) as first, Writer(store.files) as second:
        lease = first.lease("m1", "animal 'm1'")
        second.lease("m2", "animal 'm2'")
        for part in ("m1", "M1"):
            with pytest.raises(LeaseError, match=r"Process \d+ on .* already fitting animal 'm1'"):
                second.lease(part, "animal 'm1'")
        first.release(lease)
        second.lease("m1", "animal 'm1'").check()
    assert store.files.names(layout.LEASES) == store.files.names(layout.WRITERS) == ["zarr.json"]


@pytest.mark.parametrize(("age", "lapsed"), [(50, False), (70, True)])
def test_the_lease_of_another_host_lapses_after_a_minute(store, age, lapsed):
    with Writer(store.files) as stalled, Writer(store.files) as successor:
        old = stalled.lease("m1", "m1")
        rewrite_heartbeat(stalled, host="elsewhere", renewed=time.time() - age)
        assert is_leased(store.files, "m1") != lapsed
        if lapsed:
            new = successor.lease("m1", "m1")
            with pytest.raises(LeaseError, match="no longer holds"):
                old.check()
            stalled.release(old)
            new.check()


def test_a_lease_lapses_at_once_when_its_process_is_gone(store):
    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    for changes in ({"pid": gone.pid}, {"started": 0.0}):  # the second: its number was reused
        with Writer(store.files) as dead, Writer(store.files) as successor:
            dead.lease("m1", "m1")
            rewrite_heartbeat(dead, **changes)
            successor.lease("m1", "m1").check()


def test_a_disk_without_hard_links_holds_leases_too(store, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    with Writer(store.files) as first, Writer(store.files) as second:
        first.lease("m1", "m1").check()
        with pytest.raises(LeaseError):
            second.lease("m1", "m1")


def test_a_writer_renews_its_leases(store, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.01)
    with Writer(store.files) as writer:
        writer.lease("m1", "m1")
        rewrite_heartbeat(writer, renewed=0.0)
        for _ in range(2000):
            if is_leased(store.files, "m1"):
                break
            time.sleep(0.01)
        assert is_leased(store.files, "m1")


def test_of_rivals_for_a_lapsed_lease_exactly_one_wins(store):
    def wins(writer):
        try:
            return writer.lease("m1", "m1").is_held()
        except LeaseError:
            return False

    for _ in range(5):
        with ExitStack() as stack:
            dead, *rivals = (stack.enter_context(Writer(store.files)) for _ in range(7))
            dead.lease("m1", "m1")
            rewrite_heartbeat(dead, renewed=0.0)
            with ThreadPoolExecutor(len(rivals)) as pool:
                assert sum(pool.map(wins, rivals)) == 1
