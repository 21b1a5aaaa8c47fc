"""How SQLAlchemy's types meet this driver, where that differs from its PostgreSQL base.

A parameter is cast where its Python value leaves its type in doubt. A string never is, so it takes
its type from the context, as a quoted literal does.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from sqlalchemy import Dialect, types
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql import pg_catalog

from sqlvec.integrations.sqlalchemy.vectors import Processor, as_text, is_dense

Colspecs = dict[type[types.TypeEngine[Any]], type[types.TypeEngine[Any]]]


class _Number:
    """A mixin for numeric types.

    A column that is declared as one kind of number may hold another.
    """

    asdecimal: bool
    _effective_decimal_return_scale: int

    def bind_processor(self, dialect: Dialect) -> None:
        return None

    def result_processor(self, dialect: Dialect, coltype: object) -> Processor | None:
        is_float = coltype in (700, 701, 1021, 1022)  # real, double precision and their arrays
        if self.asdecimal and is_float:
            scale = self._effective_decimal_return_scale
            return lambda value: None if value is None else Decimal(f"{value:.{scale}f}")
        if self.asdecimal or is_float:
            return None
        return lambda value: None if value is None else float(value)


class _Numeric(_Number, types.Numeric[Any]):
    pass


class _Float(_Number, types.Float[Any]):
    pass


class _Document:
    """A mixin for JSON types.

    The driver parses JSON itself, with the engine's `json_deserializer` if it has one.
    """

    render_bind_cast = True

    def result_processor(self, dialect: Dialect, coltype: object) -> None:
        return None


class _Json(_Document, postgresql.JSON):
    pass


class _Jsonb(_Document, postgresql.JSONB):
    pass


class _Array(postgresql.ARRAY[Any]):
    render_bind_cast = True

    def bind_processor(self, dialect: Dialect) -> Processor | None:
        """Return the converter of an array parameter.

        Vectors in an array go as text, or their elements would be another dimension of it.
        """
        process = super().bind_processor(dialect)
        if process is None or not is_dense(self.item_type):
            return process
        return lambda value: value and [None if v is None else as_text(v) for v in process(value)]


class _SpacedIntegers:
    def result_processor(self, dialect: Dialect, coltype: object) -> Processor:
        return lambda value: None if value is None else list(map(int, value.split()))


class _OidVector(_SpacedIntegers, pg_catalog.OIDVECTOR):
    pass


class _Int2Vector(_SpacedIntegers, pg_catalog.INT2VECTOR):
    pass


def _cast(kind: type[types.TypeEngine[Any]], **attributes: str) -> type[types.TypeEngine[Any]]:
    return type(f"_{kind.__name__}", (kind,), {"render_bind_cast": True, **attributes})


COLSPECS: Colspecs = {
    **{
        kind: _cast(kind)
        for kind in (
            *(types.SmallInteger, types.Integer, types.BigInteger),
            *(types.Date, types.Time, types.DateTime, postgresql.INTERVAL, postgresql.REGCONFIG),
        )
    },
    types.JSON.JSONIntIndexType: _cast(
        types.JSON.JSONIntIndexType, __visit_name__="json_int_index"
    ),
    types.JSON.JSONStrIndexType: _cast(
        types.JSON.JSONStrIndexType, __visit_name__="json_str_index"
    ),
    types.Numeric: _Numeric,
    types.Float: _Float,
    types.JSON: _Json,
    postgresql.JSON: _Json,
    postgresql.JSONB: _Jsonb,
    types.ARRAY: _Array,
    pg_catalog.OIDVECTOR: _OidVector,
    pg_catalog.INT2VECTOR: _Int2Vector,
}
COLSPECS[types.Interval] = COLSPECS[postgresql.INTERVAL]
