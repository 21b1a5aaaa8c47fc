"""Random expressions of a wanted type over the columns in scope."""

import random
import re
from typing import NamedTuple

from tests.generated import vocabulary as words


class Value(NamedTuple):
    sql: str
    type: str
    stored: bool = False  # a column of a table, which no planner can fold to a constant
    unique: bool = False

    def normalised(self):
        return Value(words.NORMAL_FORMS.get(self.type, "{}").format(self.sql), self.type)

    def order_keys(self):
        """Keys under which only indistinguishable values tie."""
        return [self.sql, f"{self.sql}::text"] if self.type in words.NORMAL_FORMS else [self.sql]


class Scope(NamedTuple):
    columns: tuple[Value, ...] = ()
    rows: int = 1  # at most about this many rows reach an expression
    nesting: int = 0  # the levels of subquery that it may still hold


def sql_name(type):
    return words.SQL_NAMES.get(type, type)


def comparable(type):
    families = (family for family in (words.NUMBERS, words.MOMENTS) if type in family)
    return next(families, [type])


class Expressions:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        """One of `choices`. If that is a function, its result."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def some(self, make, *counts):
        return [make() for _ in range(self.pick(*counts))]

    def any_type(self, scope):
        if scope.columns and self.chance(0.8):
            return self.pick(*scope.columns).type
        return self.pick(*words.TYPES)

    def literal(self, type):
        text = "NULL" if self.chance(0.03) else f"'{self.pick(*words.VALUES[type])}'"
        return f"{text}::{sql_name(type)}"

    def fill(self, template, scope, depth, type=None, column=None):
        """`template` with its choices made and its holes filled."""
        type = type or self.any_type(scope)

        def hole(match):
            if not (name := match[1]):
                return column.sql
            if name in words.WORDS:
                return self.pick(*words.WORDS[name])
            return self.expression(type if name == "T" else name, scope, depth)

        text = re.sub(r"\{([^{}]*\|[^{}]*)\}", lambda m: self.pick(*m[1].split("|")), template)
        return re.sub(r"\$(\w+)|(?<!<)@(?![>?])", hole, text)

    def expression(self, type, scope, depth):
        columns = [column.sql for column in scope.columns if column.type == type]
        if scope.nesting and self.chance(0.05):
            return self.subquery(type, scope)
        if depth > 0 and self.chance(0.55 if columns else 0.9):
            templates = words.OF_ANY_TYPE if self.chance(0.2) else words.EXPRESSIONS[type]
            generic = type if templates is words.OF_ANY_TYPE else None
            return self.fill(self.pick(*templates), scope, depth - 1, generic)
        return self.pick(*columns) if columns and self.chance(0.85) else self.literal(type)

    def value(self, scope, depth=2, type=None):
        type = type or self.any_type(scope)
        return Value(self.expression(type, scope, depth), type)

    def search(self, column):
        special = words.SPECIAL_SEARCHES.get(column.type)
        templates = special if special and self.chance(0.6) else words.SEARCHES
        test = f"({self.fill(self.pick(*templates), Scope(), 0, column.type, column)})"
        # A literal without a cast takes the column's type.
        cast = rf"(?<=')::{re.escape(sql_name(column.type))}(?=[ ,)])"
        return re.sub(cast, "", test) if column.stored and self.chance(0.4) else test

    def condition(self, scope):
        if scope.nesting and self.chance(0.35):
            return self.subquery("bool", scope)
        if scope.columns and self.chance(0.45):
            return self.search(self.pick(*scope.columns))
        if self.chance(0.5):
            return f"({self.condition(scope)} OR {self.condition(scope)})"
        test = self.fill(self.pick(*words.EXPRESSIONS["bool"]), scope, self.pick(0, 1))
        # Most random tests are false of most rows.
        return f"({test} IS NOT TRUE)" if self.chance(0.4) else test

    def link(self, these, those, operator="="):
        """A comparison of one of `these` columns with one of `those`."""
        mixed = self.chance(0.2)
        pairs = [
            f"{this.sql} {operator} {that.sql}"
            for this in these
            for that in those
            if that.type in (comparable(this.type) if mixed else [this.type])
        ]
        if pairs:
            return self.pick(*pairs)
        return f"length({these[0].sql}::text) {operator} length({those[0].sql}::text)"

    def direction(self):
        return self.pick("", "", " DESC") + self.pick("", "", "", " NULLS FIRST", " NULLS LAST")

    def order(self, keys):
        return ", ".join(f"{key}{self.direction()}" for key in keys)

    def filter_clause(self, scope):
        return f" FILTER (WHERE {self.condition(scope)})" if self.chance(0.2) else ""

    def unordered_aggregate(self, scope, over=""):
        if self.chance(0.35) and (type := self.any_type(scope)) not in words.WITHOUT_MAX:
            call = self.fill("{min|max}($T)", scope, 1, type)
            return Value(call + self.filter_clause(scope) + over, type).normalised()
        type = self.pick("bigint", "bigint", "numeric", *words.AGGREGATES)
        call = self.fill(self.pick(*words.AGGREGATES[type]), scope, 1)
        call = Value(f"({call}{self.filter_clause(scope)}{over})", type)
        # A moving sum in PostgreSQL keeps the scale of rows that have left the frame.
        return call.normalised() if over and type == "numeric" else call

    def aggregate(self, scope):
        if self.chance(0.7):
            return self.unordered_aggregate(scope)
        scope = scope._replace(nesting=0)
        number, text, key = (self.value(scope, 1, type).sql for type in ("int", "text", None))
        distinct, direction = self.pick("", "DISTINCT "), self.direction()
        return self.pick(
            Value(f"count(DISTINCT {key})", "bigint"),
            Value(f"sum(DISTINCT {number})", "bigint"),
            Value(f"array_agg({distinct}{number} ORDER BY {number}{direction})", "ints"),
            Value(f"md5(string_agg({text}, ',' ORDER BY {key}{direction}, {text}))", "text"),
            Value(f"jsonb_agg({distinct}{text} ORDER BY {text}{direction})", "jsonb"),
            Value(f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {number}{direction})", "int"),
            Value(f"percentile_cont(0.25) WITHIN GROUP (ORDER BY {number})", "float8"),
        )

    def frame(self, units):
        bounds = ["UNBOUNDED PRECEDING", "3 PRECEDING", "1 PRECEDING", "CURRENT ROW"]
        bounds += ["0 FOLLOWING", "2 FOLLOWING", "UNBOUNDED FOLLOWING"]
        start = self.random.randrange(len(bounds) - 1)
        end = self.pick(*bounds[max(start, 1) :])
        exclusion = self.pick("", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES")
        return f" {self.pick(*units)} BETWEEN {bounds[start]} AND {end}{exclusion}"

    def partition(self, scope):
        return self.pick("", lambda: f"PARTITION BY {self.value(scope, 1).sql} ")

    def window_over_peers(self, scope):
        """A window function whose value is the same however ties are ordered."""
        key = self.value(scope, 1)
        window = f"{self.partition(scope)}ORDER BY {key.sql}{self.direction()}"
        frame = self.frame(["GROUPS", "RANGE"] if key.type in words.NUMBERS else ["GROUPS"])
        return self.pick(
            Value(f"{self.pick('rank', 'dense_rank')}() OVER ({window})", "bigint"),
            Value(f"{self.pick('percent_rank', 'cume_dist')}() OVER ({window})", "float8"),
            lambda: self.unordered_aggregate(scope, f" OVER ({self.partition(scope)})"),
            lambda: self.unordered_aggregate(scope, f" OVER ({window})"),
            lambda: self.unordered_aggregate(scope, f" OVER ({window}{frame})"),
        )

    def window_over_rows(self, scope, identity):
        """A window function that counts rows, so its order ends with the keys `identity`."""
        keys = self.order([self.value(scope, 1).sql, *identity])
        window, type = f"{self.partition(scope)}ORDER BY {keys}", self.any_type(scope)
        framed = f" OVER ({window}{self.frame(['ROWS'])})"
        shift = self.fill("{lag|lead}($T{|, $digit|, -1, $T})", scope, 1, type)
        edge = self.fill("{first_value($T)|last_value($T)|nth_value($T, 2)}", scope, 1, type)
        return self.pick(
            Value(f"row_number() OVER ({window})", "bigint"),
            Value(f"ntile({self.pick(1, 3, 50)}) OVER ({window})", "int"),
            Value(f"{shift} OVER ({window})", type),
            Value(edge + framed, type),
            lambda: self.unordered_aggregate(scope, framed),
        )

    def subquery(self, type, scope):
        raise NotImplementedError
