"""A database of each format version opens whole. tests/formats/make.py wrote them."""

import json
import lzma
from pathlib import Path

import lmdb
import pytest

import sqlvec
from sqlvec.storage import layout

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize("version", range(1, layout.FORMAT_VERSION + 1))
@pytest.mark.usefixtures("brief_calibration")
def test_every_format_opens_whole_and_takes_writes(version, path):
    Path(path).write_bytes(lzma.decompress((FORMATS / f"{version}.db.xz").read_bytes()))
    recorded = json.loads((FORMATS / f"{version}.json").read_text())
    assert sqlvec.check(path) == []
    with sqlvec.connect(path, autocommit=True) as db:
        assert {sql: [text for (text,) in db.execute(sql)] for sql in recorded} == recorded
        columns = "maker, body, meta, tags, v, h, s, b"
        db.execute(f"INSERT INTO docs ({columns}) SELECT {columns} FROM docs LIMIT 300")
        assert db.execute("SELECT max(id), nextval('tickets') FROM docs").fetchone() == (1500, 15)
    assert sqlvec.check(path) == []


@pytest.mark.parametrize("use", [sqlvec.connect, sqlvec.check, lambda p: sqlvec.backup(p, p + "2")])
def test_a_newer_format_is_refused_by_name_and_left_alone(path, use):
    sqlvec.connect(path).close()
    with lmdb.open(path, subdir=False) as env, env.begin(write=True) as raw:
        newer = layout.FORMAT_VERSION + 1
        raw.put(layout.HEAD_KEY, newer.to_bytes(4, "little") + b"anything")
    before = Path(path).read_bytes()
    with pytest.raises(sqlvec.NotSupportedError, match=f"format version {newer}"):
        use(path)
    assert Path(path).read_bytes() == before
