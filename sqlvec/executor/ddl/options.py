"""Storage parameters: `WITH (name = value)`. They are checked as PostgreSQL checks them.

Only those of vector indexes have an effect here.
"""

from sqlvec import errors
from sqlvec.sql.syntax import Options
from sqlvec.types.index_methods import BOOLEANS, FILLFACTOR, INDEX_METHODS, Allowed

_COUNT = range(-1, 2**31)

_OPTIONS: dict[str, Allowed] = {
    **{name: method.options for name, method in INDEX_METHODS.items()},
    "gist key": {"siglen": range(1, 2025)},
    "view": {"security_barrier": BOOLEANS, "security_invoker": BOOLEANS},
    "table": {
        **FILLFACTOR,
        "parallel_workers": range(1025),
        "toast_tuple_target": range(128, 8161),
        "log_autovacuum_min_duration": _COUNT,
        "vacuum_index_cleanup": (*BOOLEANS, "auto"),
        "vacuum_truncate": BOOLEANS,
        "vacuum_max_eager_freeze_failure_rate": None,
        "user_catalog_table": BOOLEANS,
        "oids": ("false", "off"),
    },
}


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
    if owner in INDEX_METHODS:
        INDEX_METHODS[owner].check_together(values)
    # These are not parameters of the relation itself, so its catalog row must not list them.
    return tuple(item for item in values.items() if not item[0].startswith(("oids", "toast.")))


def _check(known: Allowed, name: str, value: str) -> None:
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
