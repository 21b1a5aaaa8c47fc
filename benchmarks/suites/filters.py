"""Top 10 under filters on integers, text and jsonb, against the databases."""

from dataclasses import replace

import numpy as np

from benchmarks import targets
from benchmarks.engines import DATABASES, SqlvecHnsw
from benchmarks.report import ratio, shown
from benchmarks.tasks import Columns, Filter, Task, tag
from benchmarks.timing import timed
from benchmarks.tuning import race, rate_of

_OWN = SqlvecHnsw.name
_FORMS = {
    "integer": "`n = ?` on an indexed integer",
    "text": "`t = ?` on text with no index",
    "->>": "`meta->>'k' = ?` on jsonb with no index",
    "@>": "`meta @> ?` on jsonb with no index",
}
_HEADLINE = "SELECT id FROM docs ORDER BY cosine(embedding, ?) LIMIT 10 WHERE tag = ?"


def run(bench):
    filters, headline = _integer_filters(bench.data), _headline_filters(bench.data)
    engines = bench.engines([SqlvecHnsw, *DATABASES], _columns(filters, headline["50%"]))
    bench.report.note(
        f"Queries a second at recall@10 of at least {targets.RECALL}, with the recall measured. "
        "The filter's value changes from query to query."
    )
    indexed = {}
    for form, description in _FORMS.items():
        able = {name: engine for name, engine in engines.items() if form in engine.filter_forms}
        rows = []
        for case, filter in filters.items():
            name = filter.name if form == "integer" else f"{filter.name}_text"
            task = Task(bench.data, filter=replace(filter, name=name, form=form))
            trials = race(able, task, bench.report, bench.seconds(0.2), fewest=20)
            rows.append({"Keeps": case, **{name: _cell(best) for name, best in trials.items()}})
            indexed.setdefault(case, rate_of(trials, _OWN))
            _judge(trials, None if form == "integer" else indexed[case], case, bench.report)
        bench.report.note(f"{description}:")
        bench.report.table(rows)
        bench.report.verdicts()
    if bench.data.metric == "cosine":
        _run_headline(engines[_OWN], headline, bench)


def _cell(best):
    speed = shown(best.rate) or "misses the recall"
    return f"{speed} ({best.recall:.3f} on {best.queries}; {best.label})"


def _judge(trials, indexed_rate, case, report):
    """A filter with no index may meet either target."""
    own = rate_of(trials, _OWN)
    over_databases = ratio(own, rate_of(trials, *trials.keys() - {_OWN}))
    is_enough = over_databases and targets.FILTER_OVER_DATABASES.is_met(over_databases)
    if indexed_rate and not is_enough:
        case += f" ({shown(over_databases)} x the best database)" if over_databases else ""
        report.judge(targets.FILTER_OVER_INDEXED, ratio(own, indexed_rate), case)
    else:
        report.judge(targets.FILTER_OVER_DATABASES, over_databases, case)


def _integer_filters(data):
    random, filters = np.random.default_rng(2), {}
    for values in (2, 10, 100, 1000):
        codes = random.permutation(len(data.vectors)) % values
        wanted = random.choice(codes, len(data.queries))
        filters[f"{100 / values:g}%"] = Filter(f"one_in_{values}", codes, wanted)
    others = [random.choice(data.labels[data.labels != own]) for own in data.query_labels]
    return {**filters, "another category": Filter("category", data.labels, np.array(others))}


def _headline_filters(data):
    """One column, in which half of the rows share a tag and each other tag has a thousandth."""
    random, common = np.random.default_rng(3), 500
    codes = np.minimum(random.permutation(len(data.vectors)) % 1000, common)
    rare = random.choice(codes[codes != common], len(data.queries))
    return {
        "0.1%": Filter("tag", codes, rare, "text"),
        "50%": Filter("tag", codes, np.full(len(data.queries), common), "text"),
    }


def _columns(filters, headline):
    integers = {filter.name: filter.codes.tolist() for filter in filters.values()}
    texts = {f"{name}_text": list(map(tag, codes)) for name, codes in integers.items()}
    meta = [dict(zip(texts, row, strict=True)) for row in zip(*texts.values(), strict=True)]
    tags = list(map(tag, headline.codes.tolist()))
    return Columns("filters", {**integers, **texts, "meta": meta, "tag": tags}, tuple(integers))


def _run_headline(engine, filters, bench):
    report, rows = bench.report, []
    for case, filter in filters.items():
        task, answers = Task(bench.data, filter=filter), []
        search = engine.runner(_HEADLINE, {})
        timed(search, task.arguments, bench.seconds(0.2))
        round = timed(search, task.arguments, bench.seconds(2), 100, answers)
        grade = task.grade(list(map(engine.ids, answers)))
        report.note(f"`{_HEADLINE}` with default settings, where the tag keeps {case}:")
        report.listing(engine.explain(_HEADLINE, task.arguments[0]))
        rows.append(
            {
                "Keeps": case,
                "Queries": len(answers),
                "Fewest rows": min(map(len, answers)),
                "Recall": grade.recall,
                "Queries/s": round.rate,
            }
        )
        report.judge(targets.DEFAULT_RECALL, grade.recall, case)
        report.judge(targets.SHORT_ANSWERS, grade.short, case)
    report.table(rows)
