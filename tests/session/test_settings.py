"""The settings that PostgreSQL does not have or that sqlvec limits. The rest are in sql/."""

import pytest

from sqlvec import errors
from sqlvec.settings import Settings


def test_values_are_parsed():
    settings = Settings()
    settings.set("SQLVEC.strategy", "ann-THEN-filter")
    settings.set("search_path", '"A ""b""", C')
    assert settings.values["sqlvec.strategy"] == "ANN-then-filter"
    assert settings.values["search_path"] == ('A "b"', "c")
    assert (settings.values["sqlvec.recall"], settings.values["lock_timeout"]) == (0.98, 30_000)


def test_effort_settings_are_none_until_set():
    settings = Settings()
    assert (settings.values["hnsw.ef_search"], settings.show("hnsw.ef_search")) == (None, "40")
    settings.set("hnsw.ef_search", "40")
    assert settings.values["hnsw.ef_search"] == 40
    settings.set("hnsw.ef_search", None)
    assert settings.values["hnsw.ef_search"] is None


@pytest.mark.parametrize(
    ("name", "value", "sqlstate"),
    [
        ("sqlvec.recall", "1.5", "22023"),
        ("sqlvec.recall", "nan", "22023"),
        ("sqlvec.strategy", "fastest", "22023"),
        ("sqlvec.recal", "1", "42602"),
        ("standard_conforming_strings", "off", "0A000"),
        ("client_encoding", "latin1", "0A000"),
        ("datestyle", "german", "0A000"),
    ],
)
def test_a_refused_value_changes_nothing(name, value, sqlstate):
    settings = Settings()
    with pytest.raises(errors.Error) as caught:
        settings.set(name, value)
    assert caught.value.sqlstate == sqlstate
    assert settings.all() == Settings().all()


@pytest.mark.parametrize("rule", ["AAA-23:30BBB", "AAA24BBB", "AAA1BBB24:30,M3.2.0,M11.1.0"])
def test_no_season_of_a_time_zone_is_a_day_from_greenwich(rule):
    with pytest.raises(errors.InvalidParameterValue, match="less than 24 hours"):
        Settings().set("TimeZone", rule)
