"""Storage parameters: `WITH (name = value)`. They are checked as PostgreSQL checks them.

Only those of vector indexes have an effect here.
"""

from collections.abc import Mapping

from sqlvec import errors
from sqlvec.sql.syntax import Options

_BOOLEANS = ("on", "off", "true", "false", "yes", "no", "t", "f", "y", "n", "1", "0")
_FILLFACTOR = {"fillfactor": range(10, 101)}
_COUNT = range(-1, 2**31)

# What each option may be: a whole number in a range, one of some words, or anything.
_OPTIONS: dict[str, Mapping[str, range | tuple[str, ...] | None]] = {
    "hnsw": {"m": range(2, 101), "ef_construction": range(4, 1001)},
    "ivfflat": {"lists": range(1, 32769)},
    "btree": {**_FILLFACTOR, "deduplicate_items": _BOOLEANS},
    "hash": _FILLFACTOR,
    "gin": {"fastupdate": _BOOLEANS, "gin_pending_list_limit": range(64, 2**31)},
    "gist": {**_FILLFACTOR, "buffering": ("on", "off", "auto")},
    "gist key": {"siglen": range(1, 2025)},
    "view": {"security_barrier": _BOOLEANS, "security_invoker": _BOOLEANS},
    "table": {
        **_FILLFACTOR,
        "parallel_workers": range(1025),
        "toast_tuple_target": range(128, 8161),
        "log_autovacuum_min_duration": _COUNT,
        "vacuum_index_cleanup": (*_BOOLEANS, "auto"),
        "vacuum_truncate": _BOOLEANS,
        "vacuum_max_eager_freeze_failure_rate": None,
        "user_catalog_table": _BOOLEANS,
        "oids": ("false", "off"),
    },
}
_HNSW_DEFAULTS = {"m": "16", "ef_construction": "64"}


def checked_options(owner: str, options: Options) -> tuple[tuple[str, str], ...]:
    """Return the options of an index method, "gist key", "table" or "view", each with a value."""
    values: dict[str, str] = {}
    for name, given in options:
        if name in values:
            raise errors.InvalidParameterValue(f'parameter "{name}" specified more than once')
        values[name] = "true" if given is None else given
        if owner == "view" and name == "check_option":
            raise errors.unsupported("WITH CHECK OPTION")
        if not (owner == "table" and name.startswith(("autovacuum_", "toast."))):
            _check(_OPTIONS.get(owner, {}), name, values[name])
    if owner == "hnsw":
        settled = _HNSW_DEFAULTS | values
        if int(settled["ef_construction"]) < 2 * int(settled["m"]):
            message = "ef_construction must be greater than or equal to 2 * m"
            raise errors.InvalidParameterValue(message)
    # These are not parameters of the relation itself, so its catalog row must not list them.
    return tuple(item for item in values.items() if not item[0].startswith(("oids", "toast.")))


def _check(known: Mapping[str, range | tuple[str, ...] | None], name: str, value: str) -> None:
    if name not in known:
        raise errors.InvalidParameterValue(f'unrecognized parameter "{name}"')
    allowed = known[name]
    if isinstance(allowed, tuple) and value.lower() not in allowed:
        raise errors.InvalidParameterValue(f'invalid value for option "{name}": {value}')
    if isinstance(allowed, range):
        try:
            number = int(value)
        except ValueError:
            message = f'invalid value for integer option "{name}": {value}'
            raise errors.InvalidParameterValue(message) from None
        if number not in allowed:
            raise errors.InvalidParameterValue(
                f'value {value} out of bounds for option "{name}"',
                detail=f'Valid values are between "{allowed[0]}" and "{allowed[-1]}".',
            )
