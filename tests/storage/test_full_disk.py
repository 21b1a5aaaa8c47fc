"""A write with no room gets 53100, changes nothing, and succeeds once there is room."""

import pytest

full_disk = pytest.importorskip("tests.full_disk", reason="it limits the size of files")


@pytest.mark.parametrize("name", full_disk.WRITES)
def test_a_write_is_refused_until_there_is_room(name, tmp_path):
    assert full_disk.refusals(name, tmp_path, full_disk.limited_files, growth=12) > 0
