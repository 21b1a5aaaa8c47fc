import pytest

import sqlvec


@pytest.fixture
def load(db, tmp_path):
    def load(content, suffix="csv", table="t", **options):
        file = tmp_path / f"data.{suffix}"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sqlvec.import_file(db, table, file, **{"index": None, **options})

    return load
