"""Shards on a local Ray, and a member's two phases. cases.py has the rest, on two nodes."""

import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from ipaddress import ip_address
from pathlib import Path

import pytest

import sqlvec
from sqlvec import errors
from sqlvec.cluster.members import Note, advance_clock, find_lagging
from sqlvec.storage.two_phase import Member

MANUAL = Path(__file__).parents[2] / "docs" / "cluster.md"
LISTENING = """
import ipaddress, psutil, sys
children = {process.pid for process in psutil.Process().children(recursive=True)}
sockets = [each for each in psutil.net_connections() if each.pid in children]
ips = [ipaddress.ip_address(s.laddr.ip) for s in sockets if s.status == "LISTEN"]
assert ips and all((getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in ips), ips
try:
    sqlvec.cluster.connect("other.shards", address=sys.argv[1])
except sqlvec.errors.ConnectionFailure as error:
    assert "has started a local Ray" in str(error)
else:
    raise AssertionError("the address was ignored")
"""


@pytest.fixture
def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def test_an_address_without_a_cluster_is_named(tmp_path, unused_address):
    with pytest.raises(errors.ConnectionFailure, match=f'at "{unused_address}".*refused'):
        sqlvec.cluster.connect(tmp_path, address=unused_address)


@pytest.mark.slow
def test_the_manuals_example_runs_on_loopback(tmp_path, unused_address):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    command = [sys.executable, "-c", example + LISTENING, unused_address]
    subprocess.run(command, cwd=tmp_path, check=True)
    with sqlvec.connect(tmp_path / "docs.db") as db:
        assert db.execute("SELECT count(*), max(id) FROM docs").fetchone() == (5000, 5000)


OFFLINE = Path(__file__).parents[2] / ".ci" / "offline"
TRACED = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg"]
RAY_FIRST = """
import os, ray, sqlvec.cluster
with sqlvec.cluster.connect("docs.shards", shards=1) as db:
    db.execute("CREATE TABLE t AS SELECT 1 AS n")
    assert db.execute("TABLE t").fetchall() == [(1,)]
assert ray._private.ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR not in os.environ
"""


@pytest.mark.slow
def test_a_local_ray_contacts_nothing_off_the_machine(tmp_path, unused_address):
    command = [OFFLINE, *TRACED, f"--output={tmp_path / 'calls'}"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"]).returncode:
        pytest.skip("it needs strace, ip and a network namespace")
    program = [sys.executable, "-c", RAY_FIRST + LISTENING, unused_address]
    subprocess.run([*command, *program], cwd=tmp_path, check=True)
    calls = (tmp_path / "calls").read_text(errors="replace")
    peers = set(re.findall(r'sin6?_port=htons\((\d+)\)[^"]*"(?:::ffff:)?([^"]+)"', calls))
    # A resolver on loopback would pass a question on.
    assert peers and not {(p, ip) for p, ip in peers if p == "53" or not ip_address(ip).is_loopback}


def test_without_ray_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(errors.FeatureNotSupported, match=r"sqlvec\[cluster\]"):
        sqlvec.cluster.connect(tmp_path)


PREPARING = """
import os, sys
from sqlvec.storage.two_phase import Member
member = Member(sys.argv[1])
member.start_writing()
member.write_note(b"old" * 9999)
member.commit()
member.start_writing()
member.write(b"superseded")
member.write_note(b"new" * 9999)
member.prepare(7)
os._exit(0)
"""


@pytest.mark.parametrize("decided, kept", [(7, b"new"), (6, b"old")])
def test_a_promise_outlives_its_process(path, decided, kept):
    subprocess.run([sys.executable, "-c", PREPARING, path], check=True)
    assert sqlvec.check(path) == []
    with closing(Member(path)) as member:
        member.start_writing()
        assert member.read_note() == b"old" * 9999 and member.promise().number == 7
        member.resolve(decided)
        member.take_snapshot()
        assert member.read_note() == kept * 9999 and member.promise() is None
    assert sqlvec.check(path) == []


def test_snapshots_agree_just_when_they_show_one_moment():
    commits, clock = [{0, 1}, {2}, {0}, {1, 2}, {0, 1, 2}, {1}], (0, 0, 0)
    moments = [[Note("", member, clock) for member in range(3)]]
    for members in commits:
        clock = advance_clock(clock, members)
        moments.append([Note("", m, clock) if m in members else moments[-1][m] for m in range(3)])
    for a in moments:
        for b in moments:
            for c in moments:
                assert (find_lagging(seen := [a[0], b[1], c[2]]) is None) == (seen in moments)
