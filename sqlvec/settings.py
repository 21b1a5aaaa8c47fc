"""A session's settings: what SET changes and SHOW prints. Each is one row of `_SETTINGS`."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.types.temporal import INTERVAL
from sqlvec.types.temporal.zones import fixed_zone, time_zone
from sqlvec.types.text_search import REGCONFIG
from sqlvec.unbuilt import unbuilt

# Turns the text of a value into (the value, its text as SHOW prints it), given the setting's name.
Reader = Callable[[str, str], tuple[Any, str]]

STRATEGIES = ("auto", "filter-then-ANN", "ANN-then-filter", "exact scan")
ISOLATION_LEVELS = ("serializable", "repeatable read", "read committed", "read uncommitted")

_INT_MAX = 2**31 - 1
_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1000, "ms": 1, "us": 0.001}
_KILOBYTES = {"TB": 2**30, "GB": 2**20, "MB": 2**10, "kB": 1, "B": 2**-10}
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*([a-zA-Z]*)\s*")
_LIST_ITEM = re.compile(r'\s*(?:"((?:[^"]|"")*)"|([^\s",][^\s,]*))\s*(?:,(?!\s*$)|$)')
_CUSTOM_NAME = re.compile(r"[^\W\d][\w$]*(\.[^\W\d][\w$]*)+")
_DATE_ORDERS = {
    **dict.fromkeys(("mdy", "us", "noneuro", "noneuropean", "default"), "MDY"),
    **dict.fromkeys(("dmy", "euro", "european"), "DMY"),
    "ymd": "YMD",
}
_RESERVED_PREFIXES = ("sqlvec", "hnsw", "ivfflat", "pg_trgm")


def _invalid(name: str, text: str, hint: str | None = None) -> errors.Error:
    return errors.InvalidParameterValue(
        f'invalid value for parameter "{name}": "{text}"', hint=hint
    )


def _text(name: str, text: str) -> tuple[str, str]:
    return text, text


def _boolean(name: str, text: str) -> tuple[bool, str]:
    word = text.lower()
    if word in ("on", "1") or (word and ("true".startswith(word) or "yes".startswith(word))):
        return True, "on"
    if word in ("of", "off", "0") or (word and ("false".startswith(word) or "no".startswith(word))):
        return False, "off"
    raise errors.InvalidParameterValue(f'parameter "{name}" requires a Boolean value')


def _choice(*choices: str) -> Reader:
    def read(name: str, text: str) -> tuple[str, str]:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice, choice
        raise _invalid(name, text, f"Available values: {', '.join(choices)}.")

    return read


def _quantity(name: str, text: str, units: Mapping[str, float]) -> float:
    match = _QUANTITY.fullmatch(text)
    if not match or (match[2] and match[2] not in units):
        hint = f"Valid units for this parameter are {', '.join(units)}." if units else None
        raise _invalid(name, text, hint)
    number = float(match[1]) * units.get(match[2], 1)
    if not math.isfinite(number):
        raise _invalid(name, text)
    return number


def _check_range(name: str, number: float, low: float, high: float) -> None:
    if not low <= number <= high:
        raise errors.InvalidParameterValue(
            f'{number:.10g} is outside the valid range for parameter "{name}" '
            f"({low:.10g} .. {high:.10g})"
        )


def _real(low: float, high: float = math.inf) -> Reader:
    def read(name: str, text: str) -> tuple[float, str]:
        number = _quantity(name, text, {})
        _check_range(name, number, low, high)
        return number, f"{number:g}"

    return read


def _integer(low: int, high: int = _INT_MAX, units: Mapping[str, float] = {}) -> Reader:
    def read(name: str, text: str) -> tuple[int, str]:
        number = round(_quantity(name, text, units))
        _check_range(name, number, low, high)
        for unit, size in units.items():
            if number > 0 and number % size == 0:
                return number, f"{number // size}{unit}"
        return number, str(number)

    return read


def _only(reader: Reader, *honoured: Any) -> Reader:
    """For a setting that changes results, of which only some values are built."""

    def read(name: str, text: str) -> tuple[Any, str]:
        value, shown = reader(name, text)
        if value not in honoured:
            raise errors.unsupported(f"{name} = {shown}")
        return value, shown

    return read


def _search_path(name: str, text: str) -> tuple[tuple[str, ...], str]:
    schemas, offset = [], 0
    while offset < len(text.rstrip()):
        if not (match := _LIST_ITEM.match(text, offset)):
            raise _invalid(name, text, "List syntax is invalid.")
        schemas.append(match[2].lower() if match[1] is None else match[1].replace('""', '"'))
        offset = match.end()
    return tuple(schemas), text


def _time_zone(name: str, text: str) -> tuple[str, str]:
    if match := re.fullmatch(r"(?i)interval\s*'([^']*)'", text):
        offset = INTERVAL.parse(match[1])
        if offset.months or offset.days:
            raise _invalid(name, text, "A time zone's offset cannot have months or days.")
        zone = fixed_zone(offset.microseconds).name
    else:
        zone = time_zone(text).name
    return zone, zone


def _date_style(name: str, text: str) -> tuple[str, str]:
    words = {word.strip() for word in text.lower().split(",")}
    if words & {"sql", "postgres", "german"}:
        raise errors.unsupported(f"{name} = {text}")
    orders = {_DATE_ORDERS.get(word) for word in words - {"iso"}} or {"MDY"}
    if None in orders or len(orders) > 1:
        raise _invalid(name, text)
    style = f"ISO, {orders.pop()}"
    return style, style


def _encoding(name: str, text: str) -> tuple[str, str]:
    spelled = re.sub(r"[\W_]", "", text).lower()
    if spelled == "sqlascii":  # which asks for no conversion, as psql does in the C locale
        return "SQL_ASCII", "SQL_ASCII"
    if spelled not in ("utf8", "unicode"):
        raise errors.unsupported(f"{name} = {text}")
    return "UTF8", "UTF8"


def _search_configuration(name: str, text: str) -> tuple[str, str]:
    try:
        language = REGCONFIG.format(REGCONFIG.parse(text))
    except errors.UndefinedObject:
        raise _invalid(name, text) from None
    return f"pg_catalog.{language}", f"pg_catalog.{language}"


@dataclass(frozen=True, slots=True)
class _Setting:
    name: str
    default: str
    read: Reader | None = None  # None if it cannot be changed
    optional: bool = False  # its value is None until it is set


_DURATION = _integer(0, units=_MILLISECONDS)
_MEMORY = _integer(64, units=_KILOBYTES)
_FRACTION = _real(0, 1)
_INTERVAL_STYLE = _choice("postgres", "postgres_verbose", "sql_standard", "iso_8601")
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
    _Setting("sqlvec.strategy", "auto", _choice(*STRATEGIES)),
    _Setting("sqlvec.rewrites", "on", _boolean),
    _Setting("sqlvec.statement_memory", "0", _integer(0, units=_KILOBYTES)),
    _Setting("hnsw.ef_search", "40", _integer(1, 1000), optional=True),
    _Setting("ivfflat.probes", "1", _integer(1, 32768), optional=True),
    _Setting("pg_trgm.similarity_threshold", "0.3", _FRACTION),
    _Setting("pg_trgm.word_similarity_threshold", "0.6", _FRACTION),
    _Setting("pg_trgm.strict_word_similarity_threshold", "0.5", _FRACTION),
    _Setting("lock_timeout", "30s", _DURATION),
    _Setting("statement_timeout", "0", _DURATION),
    _Setting("search_path", '"$user", public', _search_path),
    _Setting("TimeZone", "UTC", _time_zone),
    _Setting("default_text_search_config", "pg_catalog.english", _search_configuration),
    _Setting("transaction_isolation", "read committed", _choice(*ISOLATION_LEVELS)),
    _Setting("transaction_read_only", "off", _boolean),
    _Setting("transaction_deferrable", "off", _boolean),
    _Setting("default_transaction_isolation", "read committed", _choice(*ISOLATION_LEVELS)),
    _Setting("default_transaction_read_only", "off", _boolean),
    _Setting("default_transaction_deferrable", "off", _boolean),
    _Setting("check_function_bodies", "on", _boolean),
    _Setting("client_min_messages", "notice", _choice(*_MESSAGE_LEVELS)),
    # These would change results, so other values are refused.
    _Setting("array_nulls", "on", _only(_boolean, True)),
    _Setting("bytea_output", "hex", _only(_choice("escape", "hex"), "hex")),
    _Setting("client_encoding", "UTF8", _encoding),
    _Setting("DateStyle", "ISO, MDY", _date_style),
    _Setting("default_table_access_method", "heap", _only(_text, "heap")),
    _Setting("default_tablespace", "", _only(_text, "", "pg_default")),
    _Setting("default_with_oids", "off", _only(_boolean, False)),
    _Setting("extra_float_digits", "1", _only(_integer(-15, 3), 1, 2, 3)),
    _Setting("IntervalStyle", "postgres", _only(_INTERVAL_STYLE, "postgres", "iso_8601")),
    *(
        _Setting(f"lc_{category}", "C", _only(_text, "C", "POSIX", "C.UTF-8"))
        for category in ("messages", "monetary", "numeric", "time")
    ),
    _Setting("quote_all_identifiers", "off", _only(_boolean, False)),
    _Setting("role", "none", _only(_text, "none")),
    _Setting("session_replication_role", "origin", _only(_text, "origin", "local")),
    _Setting("standard_conforming_strings", "on", _only(_boolean, True)),
    _Setting("transaction_timeout", "0", _only(_DURATION, 0)),
    _Setting("transform_null_equals", "off", _only(_boolean, False)),
    # Clients and ported programs set these. They tune what sqlvec does not have.
    _Setting("application_name", "", _text),
    _Setting("cpu_tuple_cost", "0.01", _real(0)),
    _Setting("deadlock_timeout", "1s", _DURATION),
    _Setting("default_statistics_target", "100", _integer(1, 10_000)),
    _Setting("effective_cache_size", "4GB", _MEMORY),
    _Setting("effective_io_concurrency", "16", _integer(0, 1000)),
    *(_Setting(f"enable_{method}", "on", _boolean) for method in _PLAN_METHODS),
    _Setting("escape_string_warning", "on", _boolean),
    _Setting("from_collapse_limit", "8", _integer(1)),
    _Setting("hnsw.iterative_scan", "off", _choice("off", "relaxed_order", "strict_order")),
    _Setting("hnsw.max_scan_tuples", "20000", _integer(1)),
    _Setting("hnsw.scan_mem_multiplier", "1", _real(1, 1000)),
    _Setting("idle_in_transaction_session_timeout", "0", _DURATION),
    _Setting("idle_session_timeout", "0", _DURATION),
    _Setting("ivfflat.iterative_scan", "off", _choice("off", "relaxed_order")),
    _Setting("ivfflat.max_probes", "32768", _integer(1, 32768)),
    _Setting("jit", "on", _boolean),
    _Setting("jit_above_cost", "100000", _real(-1)),
    _Setting("join_collapse_limit", "8", _integer(1)),
    _Setting("maintenance_work_mem", "64MB", _MEMORY),
    _Setting("max_parallel_maintenance_workers", "2", _integer(0, 1024)),
    _Setting("max_parallel_workers", "8", _integer(0, 1024)),
    _Setting("max_parallel_workers_per_gather", "2", _integer(0, 1024)),
    _Setting("min_parallel_index_scan_size", "512kB", _integer(0, units=_KILOBYTES)),
    _Setting("min_parallel_table_scan_size", "8MB", _integer(0, units=_KILOBYTES)),
    _Setting("parallel_setup_cost", "1000", _real(0)),
    _Setting("parallel_tuple_cost", "0.1", _real(0)),
    _Setting("plan_cache_mode", "auto", _choice("auto", "force_generic_plan", "force_custom_plan")),
    _Setting("random_page_cost", "4", _real(0)),
    _Setting("row_security", "on", _boolean),
    _Setting("seq_page_cost", "1", _real(0)),
    _Setting("synchronize_seqscans", "on", _boolean),
    _Setting("synchronous_commit", "on", _choice("local", "remote_write", "on", "off")),
    _Setting("temp_buffers", "8MB", _MEMORY),
    _Setting("work_mem", "4MB", _MEMORY),
    _Setting("xmloption", "content", _choice("content", "document")),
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
    _Setting("session_authorization", "postgres"),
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
    return (setting.read or _text)(setting.name, setting.default)[0]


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
    if before["transaction_read_only"] and not after["transaction_read_only"]:
        raise errors.ActiveSqlTransaction(
            "transaction read-write mode must be set before any query"
        )


def _unrecognized(name: str) -> errors.Error:
    if name.lower() in unbuilt("settings"):
        return errors.unsupported(f"the setting {name}")
    return errors.UndefinedObject(f'unrecognized configuration parameter "{name}"')


class Settings:
    """Names are case-insensitive. `values` has the current values, by lower-case name."""

    __slots__ = ("_current", "_custom", "_initial", "_session", "database", "values")

    def __init__(self) -> None:
        self.database = "postgres"  # what the catalogs call it; any name reaches the one file
        self._initial = _DEFAULTS  # what RESET returns to
        self._session = _DEFAULTS  # what is left when the transaction ends
        self._current = _DEFAULTS
        self._custom: set[str] = set()  # a name stays known, as "", after its value is undone
        self.values: Mapping[str, Any] = _DEFAULTS.values

    @property
    def lock_timeout(self) -> float | None:
        """In seconds. None is no limit."""
        return self.values["lock_timeout"] / 1000 or None

    def show(self, name: str) -> str:
        key = name.lower()
        if key not in _SETTINGS and key not in self._custom:
            raise _unrecognized(name)
        return self._current.texts.get(key, "")

    @staticmethod
    def spelling(name: str) -> str:
        """The name as it heads the result of SHOW, such as "TimeZone"."""
        setting = _SETTINGS.get(name.lower())
        return setting.name if setting else name

    def all(self) -> list[tuple[str, str]]:
        """The name and text of every built-in setting, in order."""
        return [(_SETTINGS[key].name, self._current.texts[key]) for key in sorted(_SETTINGS)]

    def describe(self) -> Iterator[dict[str, str | None]]:
        """Rows of pg_settings, where a quantity is a number of its `unit`."""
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
        """Any dotted name is the application's own, outside the prefixes that sqlvec uses."""
        if "." not in key:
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
        return _Setting(key, "", _text)

    def keep_as_initial(self) -> None:
        """RESET is to return to the settings as they now stand."""
        self._initial = self._session

    def reset_all(self) -> None:
        current = self._initial
        for key in _OF_TRANSACTION:
            current = current.replace(key, self._current.values[key], self._current.texts[key])
        self.restore((self._initial, current))

    def state(self) -> object:
        """Something for `restore`, to undo later changes with."""
        return self._session, self._current

    def restore(self, state: Any) -> None:
        self._session, self._current = state
        self.values = self._current.values

    def end_transaction(self) -> None:
        """Drop what was set for this transaction only."""
        self._current = self._session
        self.values = self._session.values
