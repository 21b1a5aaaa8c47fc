"""The recorded statements, changed a little, each on the tables that it was written for."""

import re
from collections import defaultdict
from functools import cache

from tests.fuzz.harness import TIMEOUT, connect, corpus
from tests.fuzz.mutations import NUMBERS, mutate_text, quote, splice

_TOKEN = re.compile(r"--.*|\w?'(?:[^']|'')*'|\"[^\"]*\"|\$?\w+(?:\.\d+)?|::|[-+*/<>=~!@#%^&|?]+|\S")
# Such a statement could name a file or a model.
_REACHES_OUTSIDE = re.compile(r"copy|embed\w*\W*\(", re.IGNORECASE)
_PLACEHOLDERS = "?", "$1", "%s"
_PARAMETERS = None, "", "x", 0, -1, 2**63, 1e308, True, b"\0", [], [1, 2], [[None]], {"a": 1}


def tokens_of(sql):
    return [token for token in _TOKEN.findall(sql) if not token.startswith("--")]


@cache
def followers():
    """For each token, those that come after it somewhere."""
    found = defaultdict(list)
    for file in corpus():
        for tokens in map(tokens_of, file):
            for place in range(1, len(tokens)):
                found[tokens[place - 1].lower()].append(tokens[place])
    return found


def _term(random, tokens):
    """The ends of a token, or of a call or brackets with all that they hold."""
    start = stop = random.randrange(len(tokens))
    stop += tokens[start].isidentifier() and tokens[start + 1 : start + 2] == ["("]
    depth = 0
    while stop < len(tokens):
        depth += (tokens[stop] in "([") - (tokens[stop] in ")]")
        stop += 1
        if depth <= 0:
            break
    return start, stop


def _change(random, tokens, donor):
    start, stop = _term(random, tokens)
    literals = [n for n, token in enumerate(tokens) if token[0] == "'" or token[0].isdigit()]
    choice = random.random()
    if choice < 0.3 and literals:
        place = random.choice(literals)
        if tokens[place][0] == "'" and random.random() < 0.8:
            new = quote(mutate_text(random, tokens[place][1:-1], " ".join(donor)))
        else:
            new = random.choice([*NUMBERS, *["NULL"] * 5, "''", "'NaN'", "'infinity'"])
        return [*tokens[:place], new, *tokens[place + 1 :]]
    if choice < 0.55:
        new = random.choice(followers().get(tokens[start - 1].lower()) or donor)
        return [*tokens[:start], new, *tokens[start + 1 :]]
    if choice < 0.85:
        source = random.choice((tokens, donor))
        return tokens[:start] + source[slice(*_term(random, source))] + tokens[stop:]
    return splice(random, tokens, donor) or donor


def _mutant(random, sql, donor):
    if random.random() < 0.05:
        return mutate_text(random, sql, donor), None
    tokens = tokens_of(sql)
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        tokens = _change(random, tokens, tokens_of(donor))
    if random.random() < 0.05:
        tokens.insert(0, random.choice(("EXPLAIN", "EXPLAIN ANALYZE", "CREATE VIEW fuzzed AS")))
    if random.random() < 0.1:
        tokens[slice(*_term(random, tokens))] = [random.choice(_PLACEHOLDERS)]
        return " ".join(tokens), (random.choice(_PARAMETERS),)
    return " ".join(tokens), None


def fuzz(random, trial):
    """Yields after each input."""
    while True:
        file = random.choice(corpus())
        with connect() as db:
            for sql in file:
                for _ in range(6):
                    donor = random.choice(random.choice((file, random.choice(corpus()))))
                    mutant, parameters = _mutant(random, sql, donor)
                    if not _REACHES_OUTSIDE.search(mutant):
                        _try_and_undo(trial, db, mutant, parameters)
                        yield
                if not _REACHES_OUTSIDE.search(sql):
                    trial.execute(db, sql)
            db.rollback()


def _try_and_undo(trial, db, sql, parameters):
    if db.in_transaction:
        trial.execute(db, sql, parameters)
        return
    db.execute(f"BEGIN; SET LOCAL statement_timeout = '{TIMEOUT}'")
    trial.execute(db, sql, parameters)
    if "CREATE VIEW fuzzed" in sql:
        trial.execute(db, "SELECT pg_get_viewdef('fuzzed'::regclass), * FROM fuzzed")
    db.rollback()
