"""A session's settings: what SET changes and SHOW prints. Each is one row of `_SETTINGS`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.settings import readers
from sqlvec.unbuilt import unbuilt

STRATEGIES = ("auto", "filter-then-ANN", "ANN-then-filter", "exact scan")
ISOLATION_LEVELS = ("serializable", "repeatable read", "read committed", "read uncommitted")

_CUSTOM_NAME = re.compile(r"[^\W\d][\w$]*(\.[^\W\d][\w$]*)+")
_RESERVED_PREFIXES = ("sqlvec", "hnsw", "ivfflat", "pg_trgm")


@dataclass(frozen=True, slots=True)
class _Setting:
    name: str
    default: str
    read: readers.Reader | None = None  # None if it cannot be changed
    optional: bool = False  # its value is None until it is set


_DURATION = readers.integer(0, units=readers.MILLISECONDS)
_MEMORY = readers.integer(64, units=readers.KILOBYTES)
_FRACTION = readers.real(0, 1)
_INTERVAL_STYLE = readers.choice("postgres", "postgres_verbose", "sql_standard", "iso_8601")
_PLAN_METHODS = (
    "async_append", "bitmapscan", "distinct_reordering", "gathermerge", "group_by_reordering",
    "hashagg", "hashjoin", "incremental_sort", "indexonlyscan", "indexscan", "material", "memoize",
    "mergejoin", "nestloop", "parallel_append", "parallel_hash", "partition_pruning",
    "presorted_aggregate", "self_join_elimination", "seqscan", "sort", "tidscan",
)  # fmt: skip
_MESSAGE_LEVELS = (
    "debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning",
    "error",
)  # fmt: skip

_TABLE = (
    _Setting("sqlvec.recall", "0.98", _FRACTION),
    _Setting("sqlvec.strategy", "auto", readers.choice(*STRATEGIES)),
    _Setting("sqlvec.rewrites", "on", readers.boolean),
    _Setting("sqlvec.execution", "auto", readers.choice("auto", "rows", "batches")),
    _Setting("sqlvec.statement_memory", "0", readers.integer(0, units=readers.KILOBYTES)),
    _Setting("temp_file_limit", "-1", readers.integer(-1, units=readers.KILOBYTES)),
    _Setting("hnsw.ef_search", "40", readers.integer(1, 1000), optional=True),
    _Setting("ivfflat.probes", "1", readers.integer(1, 32768), optional=True),
    _Setting("pg_trgm.similarity_threshold", "0.3", _FRACTION),
    _Setting("pg_trgm.word_similarity_threshold", "0.6", _FRACTION),
    _Setting("pg_trgm.strict_word_similarity_threshold", "0.5", _FRACTION),
    _Setting("lock_timeout", "30s", _DURATION),
    _Setting("statement_timeout", "0", _DURATION),
    _Setting("search_path", '"$user", public', readers.search_path),
    _Setting("TimeZone", "UTC", readers.zone_name),
    _Setting("default_text_search_config", "pg_catalog.english", readers.search_configuration),
    _Setting("transaction_isolation", "read committed", readers.choice(*ISOLATION_LEVELS)),
    _Setting("transaction_read_only", "off", readers.boolean),
    _Setting("transaction_deferrable", "off", readers.boolean),
    _Setting("default_transaction_isolation", "read committed", readers.choice(*ISOLATION_LEVELS)),
    _Setting("default_transaction_read_only", "off", readers.boolean),
    _Setting("default_transaction_deferrable", "off", readers.boolean),
    _Setting("check_function_bodies", "on", readers.boolean),
    _Setting("plpgsql.check_asserts", "on", readers.boolean),
    _Setting("client_min_messages", "notice", readers.choice(*_MESSAGE_LEVELS)),
    # These would change results, so other values are refused.
    _Setting("array_nulls", "on", readers.only(readers.boolean, True)),
    _Setting("bytea_output", "hex", readers.only(readers.choice("escape", "hex"), "hex")),
    _Setting("client_encoding", "UTF8", readers.encoding),
    _Setting("DateStyle", "ISO, MDY", readers.date_style),
    _Setting("default_table_access_method", "heap", readers.only(readers.as_text, "heap")),
    _Setting("default_tablespace", "", readers.only(readers.as_text, "", "pg_default")),
    _Setting("default_with_oids", "off", readers.only(readers.boolean, False)),
    _Setting("extra_float_digits", "1", readers.only(readers.integer(-15, 3), 1, 2, 3)),
    _Setting("IntervalStyle", "postgres", readers.only(_INTERVAL_STYLE, "postgres", "iso_8601")),
    *(
        _Setting(f"lc_{category}", "C", readers.only(readers.as_text, "C", "POSIX", "C.UTF-8"))
        for category in ("messages", "monetary", "numeric", "time")
    ),
    _Setting("quote_all_identifiers", "off", readers.only(readers.boolean, False)),
    _Setting("role", "none", readers.only(readers.as_text, "none", "postgres")),
    _Setting("session_authorization", "postgres", readers.only(readers.as_text, "postgres")),
    _Setting(
        "session_replication_role", "origin", readers.only(readers.as_text, "origin", "local")
    ),
    _Setting("standard_conforming_strings", "on", readers.only(readers.boolean, True)),
    _Setting("transaction_timeout", "0", readers.only(_DURATION, 0)),
    _Setting("transform_null_equals", "off", readers.only(readers.boolean, False)),
    # Clients and ported programs set these. They tune what sqlvec does not have.
    _Setting("application_name", "", readers.as_text),
    _Setting("cpu_tuple_cost", "0.01", readers.real(0)),
    _Setting("deadlock_timeout", "1s", _DURATION),
    _Setting("default_statistics_target", "100", readers.integer(1, 10_000)),
    _Setting("effective_cache_size", "4GB", _MEMORY),
    _Setting("effective_io_concurrency", "16", readers.integer(0, 1000)),
    *(_Setting(f"enable_{method}", "on", readers.boolean) for method in _PLAN_METHODS),
    _Setting("escape_string_warning", "on", readers.boolean),
    _Setting("from_collapse_limit", "8", readers.integer(1)),
    _Setting("hnsw.iterative_scan", "off", readers.choice("off", "relaxed_order", "strict_order")),
    _Setting("hnsw.max_scan_tuples", "20000", readers.integer(1)),
    _Setting("hnsw.scan_mem_multiplier", "1", readers.real(1, 1000)),
    _Setting("idle_in_transaction_session_timeout", "0", _DURATION),
    _Setting("idle_session_timeout", "0", _DURATION),
    _Setting("ivfflat.iterative_scan", "off", readers.choice("off", "relaxed_order")),
    _Setting("ivfflat.max_probes", "32768", readers.integer(1, 32768)),
    _Setting("jit", "on", readers.boolean),
    _Setting("jit_above_cost", "100000", readers.real(-1)),
    _Setting("join_collapse_limit", "8", readers.integer(1)),
    _Setting("maintenance_work_mem", "64MB", _MEMORY),
    _Setting("max_parallel_maintenance_workers", "2", readers.integer(0, 1024)),
    _Setting("max_parallel_workers", "8", readers.integer(0, 1024)),
    _Setting("max_parallel_workers_per_gather", "2", readers.integer(0, 1024)),
    _Setting("min_parallel_index_scan_size", "512kB", readers.integer(0, units=readers.KILOBYTES)),
    _Setting("min_parallel_table_scan_size", "8MB", readers.integer(0, units=readers.KILOBYTES)),
    _Setting("parallel_setup_cost", "1000", readers.real(0)),
    _Setting("parallel_tuple_cost", "0.1", readers.real(0)),
    _Setting(
        "plan_cache_mode", "auto", readers.choice("auto", "force_generic_plan", "force_custom_plan")
    ),
    _Setting("random_page_cost", "4", readers.real(0)),
    _Setting("row_security", "on", readers.boolean),
    _Setting("seq_page_cost", "1", readers.real(0)),
    _Setting("synchronize_seqscans", "on", readers.boolean),
    _Setting(
        "synchronous_commit", "on", readers.boolean_or("local", "remote_write", "remote_apply")
    ),
    _Setting("temp_buffers", "8MB", _MEMORY),
    _Setting("work_mem", "4MB", _MEMORY),
    _Setting("xmloption", "content", readers.choice("content", "document")),
    # Facts.
    _Setting("block_size", "8192"),
    _Setting("in_hot_standby", "off"),
    _Setting("integer_datetimes", "on"),
    _Setting("is_superuser", "on"),
    _Setting("max_connections", "4096"),
    _Setting("max_function_args", "100"),
    _Setting("max_identifier_length", "63"),
    _Setting("max_index_keys", "32"),
    _Setting("server_encoding", "UTF8"),
    _Setting("server_version", "18.0"),
    _Setting("server_version_num", "180000"),
)
_SETTINGS = {setting.name.lower(): setting for setting in _TABLE}


class _Layer(NamedTuple):
    """Every setting's value and its text, by lower-case name. Never changed once made."""

    values: dict[str, Any]
    texts: dict[str, str]

    def replace(self, key: str, value: Any, text: str) -> "_Layer":
        return _Layer({**self.values, key: value}, {**self.texts, key: text})


def _default_value(setting: _Setting) -> Any:
    if setting.optional:
        return None
    return (setting.read or readers.as_text)(setting.name, setting.default)[0]


_DEFAULTS = _Layer(
    {key: _default_value(setting) for key, setting in _SETTINGS.items()},
    {key: setting.default for key, setting in _SETTINGS.items()},
)
# Each lasts for one transaction, and starts as the setting of the same name after "default_".
_OF_TRANSACTION = ("transaction_isolation", "transaction_read_only", "transaction_deferrable")


def check_transaction_modes(before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    """Refuse a change of `values` that comes too late once the transaction has run a query."""
    if before["transaction_isolation"] != after["transaction_isolation"]:
        raise errors.ActiveSqlTransaction(
            "SET TRANSACTION ISOLATION LEVEL must be called before any query"
        )
    if before["transaction_deferrable"] != after["transaction_deferrable"]:
        raise errors.ActiveSqlTransaction(
            "SET TRANSACTION [NOT] DEFERRABLE must be called before any query"
        )
    if before["transaction_read_only"] and not after["transaction_read_only"]:
        raise errors.ActiveSqlTransaction(
            "transaction read-write mode must be set before any query"
        )


def _unrecognized(name: str) -> errors.Error:
    if name.lower() in unbuilt("settings"):
        return errors.unsupported(f"the setting {name}")
    return errors.UndefinedObject(f'unrecognized configuration parameter "{name}"')


class Settings:
    """A session's settings.

    Names are case-insensitive. `values` has the current values, by lower-case name.
    """

    __slots__ = ("_current", "_custom", "_initial", "_session", "database", "databases", "values")

    def __init__(self) -> None:
        self.database = "postgres"  # what its client calls it
        self.databases: tuple[str, ...] = (self.database,)  # all that a client may call it
        self._initial = _DEFAULTS  # what RESET returns to
        self._session = _DEFAULTS  # what is left when the transaction ends
        self._current = _DEFAULTS
        self._custom: set[str] = set()  # a name stays known, as "", after its value is undone
        self.values: Mapping[str, Any] = _DEFAULTS.values

    @property
    def lock_timeout(self) -> float | None:
        """The seconds to wait for a lock, or None for no limit."""
        return self.values["lock_timeout"] / 1000 or None

    def show(self, name: str) -> str:
        key = name.lower()
        if key not in _SETTINGS and key not in self._custom:
            raise _unrecognized(name)
        return self._current.texts.get(key, "")

    @staticmethod
    def spelling(name: str) -> str:
        """Return the name as it heads the result of SHOW, such as "TimeZone"."""
        setting = _SETTINGS.get(name.lower())
        return setting.name if setting else name

    def all(self) -> list[tuple[str, str]]:
        """Return the name and text of every built-in setting, in order."""
        return [(_SETTINGS[key].name, self._current.texts[key]) for key in sorted(_SETTINGS)]

    def describe(self) -> Iterator[dict[str, str | None]]:
        """Yield the rows of pg_settings, where a quantity is a number of its `unit`."""
        for key, setting in sorted(_SETTINGS.items()):
            value = _DEFAULTS.values[key]
            shown = (layer.texts[key] for layer in (self._current, _DEFAULTS, self._initial))
            numbers = (
                str(layer.values[key]) for layer in (self._current, _DEFAULTS, self._initial)
            )
            unit = (
                "ms" if setting.read is _DURATION else "kB" if setting.default[-1:] == "B" else None
            )
            now, at_boot, at_reset = numbers if unit else shown
            kind = {bool: "bool", int: "integer", float: "real"}.get(type(value), "string")
            yield {
                "name": setting.name,
                "setting": now,
                "unit": unit,
                "context": "user" if setting.read else "internal",
                "vartype": "integer" if setting.optional else kind,
                "source": "default" if now == at_boot else "session",
                "boot_val": at_boot,
                "reset_val": at_reset,
            }

    def set(self, name: str, value: str | None, local: bool = False) -> None:
        """Change a setting, or reset it if `value` is None; until `end_transaction` if `local`."""
        key = name.lower()
        setting = _SETTINGS.get(key) or self._declare(key)
        if setting.read is None:
            raise errors.CantChangeRuntimeParam(f'parameter "{setting.name}" cannot be changed')
        if value is None and key in _OF_TRANSACTION:
            raise errors.FeatureNotSupported(f'parameter "{setting.name}" cannot be reset')
        if key == "datestyle" and value and value.lower() == "iso":  # keeps the order of fields
            value = self._current.texts[key]
        if value is None:
            parsed, text = self._initial.values.get(key, ""), self._initial.texts.get(key, "")
        else:
            parsed, text = setting.read(setting.name, value)
        session = self._session
        if not local and key not in _OF_TRANSACTION:
            session = session.replace(key, parsed, text)
            if (governed := key.removeprefix("default_")) in _OF_TRANSACTION:
                session = session.replace(governed, parsed, text)
        self.restore((session, self._current.replace(key, parsed, text)))

    def _declare(self, key: str) -> _Setting:
        """Declare a custom setting.

        Any dotted name is the application's own, outside the prefixes that sqlvec uses.
        """
        if "." not in key or (key.startswith("plpgsql.") and key in unbuilt("settings")):
            raise _unrecognized(key)
        prefix = key.partition(".")[0]
        if prefix in _RESERVED_PREFIXES or not _CUSTOM_NAME.fullmatch(key):
            raise errors.InvalidName(
                f'invalid configuration parameter name "{key}"',
                detail=f'"{prefix}" is a reserved prefix.'
                if prefix in _RESERVED_PREFIXES
                else "Custom parameter names must be simple identifiers separated by dots.",
            )
        self._custom.add(key)
        return _Setting(key, "", readers.as_text)

    def keep_as_initial(self) -> None:
        """Make RESET return to the settings as they now stand."""
        self._initial = self._session

    def reset_all(self) -> None:
        current = self._initial
        for key in _OF_TRANSACTION:
            current = current.replace(key, self._current.values[key], self._current.texts[key])
        self.restore((self._initial, current))

    def state(self) -> object:
        """Return something for `restore`, to undo later changes with."""
        return self._session, self._current

    def restore(self, state: Any) -> None:
        self._session, self._current = state
        self.values = self._current.values

    @contextmanager
    def overridden(self, texts: Mapping[str, str]) -> Iterator[None]:
        """Change some settings for the length of a call. What it sets for good still stands."""
        session, before = self._session, self._current
        try:
            for name, text in texts.items():
                self.set(name, text, local=True)
            during = self._current
            yield
        except BaseException:
            self.restore((session, before))
            raise
        current = before if self._current is during else self._current
        for key in map(str.lower, () if current is before else texts):
            if self._session.texts.get(key) == session.texts.get(key):
                current = current.replace(
                    key, before.values.get(key, ""), before.texts.get(key, "")
                )
        self.restore((self._session, current))

    def end_transaction(self) -> None:
        """Drop what was set for this transaction only."""
        self._current = self._session
        self.values = self._session.values
