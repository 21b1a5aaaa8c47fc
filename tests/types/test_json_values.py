"""JSON on its way in from Python, and what GIN's entries promise about it."""

import random
from decimal import Decimal

import numpy as np
import pytest

from sqlvec import errors
from sqlvec.types.json import JSON, JSONB, JSONPATH
from sqlvec.types.json.accessors import TEXTS
from sqlvec.types.json.builtins import builtin
from sqlvec.types.json.tree import MAX_DEPTH
from sqlvec.types.operator_classes import EVERYTHING, OPERATOR_CLASSES, Term
from sqlvec.types.text import TEXT

LONG = "long " * 20
KEYS, SCALARS = ["a", "b", LONG], [1, 1.0, True, None, "a", "1", LONG]


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def test_python_objects_become_json():
    value = {
        "zz": (np.int8(1), np.float32(0.1), np.bool_(True), 1e-7, 2.0),
        "m": np.array([[0.1]], np.float32),
        3: Decimal("1.50"),
    }
    numbers = "[1, 0.1, true, 0.0000001, 2.0]"
    assert JSONB.format(JSONB.from_python(value)) == f'{{"3": 1.50, "m": [[0.1]], "zz": {numbers}}}'
    assert JSON.from_python(value) == f'{{"zz": {numbers}, "m": [[0.1]], "3": 1.50}}'


@pytest.mark.parametrize("type", [JSON, JSONB])
@pytest.mark.parametrize(
    ("value", "sqlstate"),
    [
        ([float("nan")], "22P02"),
        ({"a": np.float32("inf")}, "22P02"),
        ([b"bytes"], "42804"),
        ({(1, 2): 3}, "42804"),
        (nested(MAX_DEPTH + 1), "54001"),
    ],
    ids=range(5),
)
def test_what_has_no_json_form_is_refused(type, value, sqlstate):
    with pytest.raises(errors.Error) as failure:
        type.from_python(value)
    assert failure.value.sqlstate == sqlstate


def test_a_value_shares_nothing_with_python():
    given = {"a": [1]}
    value = JSONB.from_python(given)
    given["a"].append(2)
    JSONB.to_python(value)["a"].append(3)
    assert JSONB.to_python(value) == {"a": [1]}


def test_the_deepest_document_can_be_stored_sorted_indexed_and_compared():
    value = JSONB.decode(JSONB.encode(JSONB.from_python(nested(MAX_DEPTH))))
    assert JSONB.key(value) > JSONB.key(JSONB.from_python(nested(MAX_DEPTH - 1)))
    assert builtin("@>", JSONB, JSONB)(value, value)
    assert OPERATOR_CLASSES["jsonb_ops"].lookups["@>"](JSONB, value).match == EVERYTHING
    with pytest.raises(errors.StatementTooComplex):
        builtin("||", JSONB, JSONB)(
            JSONB.from_python({"a": nested(MAX_DEPTH - 1)}), JSONB.parse("1")
        )


def document(rng, depth=0):
    shape, size = rng.random() + depth / 4, rng.randrange(3)
    if shape < 0.5:
        return {rng.choice(KEYS): document(rng, depth + 1) for _ in range(size)}
    if shape < 0.85:
        return [document(rng, depth + 1) for _ in range(size)]
    return rng.choice(SCALARS)


def path(rng, start):
    return start + "".join(rng.choices([".a", ".b", "[*]", "[0]", ".*"], k=rng.randrange(3)))


def predicate(rng, start):
    tests = [f"{path(rng, start)} == {rng.choice(['1', 'true', 'null'])}" for _ in range(2)]
    return rng.choice(["{0}", "{0} && {1}", "{0} || {1}", "!({0})"]).format(*tests)


def queries(rng):
    mode = rng.choice(["lax ", "strict "])
    yield "@>", JSONB, JSONB.from_python(document(rng))
    yield "?", TEXT, rng.choice(KEYS)
    yield rng.choice(["?|", "?&"]), TEXTS, rng.sample([*KEYS, None], rng.randrange(3))
    yield "@?", JSONPATH, JSONPATH.parse(f"{mode}{path(rng, '$')} ? ({predicate(rng, '@')})")
    yield "@@", JSONPATH, JSONPATH.parse(mode + predicate(rng, "$"))


def matches(match, entries):
    if isinstance(match, Term):
        return match.entry in entries
    return sum(matches(part, entries) for part in match.parts) >= match.count


def test_a_lookup_finds_every_match_and_an_exact_one_nothing_else():
    rng, operator_class = random.Random(3), OPERATOR_CLASSES["jsonb_ops"]
    values = [JSONB.from_python(document(rng)) for _ in range(120)]
    entries = [set(operator_class.entries(JSONB, value)) for value in values]
    narrowed = set()
    for operator, type, query in (query for _ in range(60) for query in queries(rng)):
        lookup = operator_class.lookups[operator](type, query)
        test = builtin(operator, JSONB, type)
        expected = {i for i, value in enumerate(values) if test(value, query)}
        found = {i for i in range(len(values)) if matches(lookup.match, entries[i])}
        assert found == expected if lookup.exact else found >= expected
        if expected and len(found) < len(values):
            narrowed.add(operator)
    assert narrowed == set(operator_class.lookups)


@pytest.mark.parametrize("text", ["$" + ".a" * 100_000, "(" * 5000 + "1" + ")" * 5000], ids=len)
def test_an_enormous_path_is_refused(text):
    with pytest.raises(errors.StatementTooComplex):
        JSONPATH.parse(text)


def test_an_index_serves_any_spelling_of_its_path(db):
    db.execute("CREATE TABLE t (doc jsonb)")
    db.execute("CREATE INDEX by_a ON t (jsonb_path_exists(doc, '$.a'))")
    plan = db.execute("EXPLAIN SELECT FROM t WHERE jsonb_path_exists(doc, 'lax $ . a')")
    assert "by_a" in plan.fetchone()[0]


@pytest.mark.parametrize(("text", "sqlstate"), [("\0", "22P05"), ("\ud800", "22P02")], ids=range(2))
def test_only_json_keeps_python_strings_that_no_text_can_hold(text, sqlstate):
    document = {text: [text, 1.5]}
    assert JSON.to_python(JSON.parse(JSON.from_python(document))) == document
    with pytest.raises(errors.Error) as failure:
        JSONB.from_python(document)
    assert failure.value.sqlstate == sqlstate
