"""HotpotQA's paragraphs, pooled: how often a search finds both that a question needs.

The weights of `retrieve` were tuned on the first 100 questions, so the rest are shown apart.
"""

import gzip
import json
import math

import sqlvec
from benchmarks import targets
from sqlvec import graph

DEPTHS = (1, 3, 5, 10)
TUNED_ON = 100

_PLAIN = """
SELECT d.title FROM (
    SELECT document_id, embedding <=> embed($1) AS distance FROM graph.chunks {}
    ORDER BY distance LIMIT $2
) c JOIN graph.documents d ON d.id = c.document_id ORDER BY distance
"""
_GOLD = "WHERE document_id IN (SELECT id FROM graph.documents WHERE title = ANY($3::text[]))"


def read(path):
    """The questions, each with the titles that support it, and all paragraphs as documents."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        records = list(map(json.loads, lines))
    texts = {title: "".join(parts) for each in records for title, parts in each["context"]}
    questions = [(each["question"], {t for t, _ in each["supporting_facts"]}) for each in records]
    return questions, [graph.Document(*pair) for pair in texts.items()]


def sign_test(wins, losses):
    """Exact and two-sided."""
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(2 * tail / 2 ** (wins + losses), 1.0)


def _shares(db, question, gold):
    """For each method and k, the share of the supporting paragraphs that it finds."""
    k = max(DEPTHS)
    titles = {
        "plain search": [title for (title,) in db.execute(_PLAIN.format(""), (question, k))],
        "gold-title filter": [
            t for (t,) in db.execute(_PLAIN.format(_GOLD), (question, k, [*gold]))
        ],
        "retrieve": [hit.title for hit in graph.retrieve(db, question, k)],
    }
    return {
        (method, k): len(gold.intersection(found[:k])) / len(gold)
        for method, found in titles.items()
        for k in DEPTHS
    }


def _show(report, case, results):
    def percent(values):
        return 100 * sum(values) / len(results)

    table = {}
    for method, k in results[0]:
        row = table.setdefault(method, {case: method})
        row[f"Recall@{k} %"] = percent(each[method, k] for each in results)
        row[f"Both@{k} %"] = percent(each[method, k] == 1 for each in results)
    report.table(list(table.values()))
    tests = []
    for k in DEPTHS[1:]:
        gains = [(each["retrieve", k] == 1) - (each["plain search", k] == 1) for each in results]
        wins, losses = gains.count(1), gains.count(-1)
        tests.append(
            {
                "k": k,
                "Both by retrieve alone": wins,
                "By plain search alone": losses,
                "Exact sign test, p": sign_test(wins, losses),
            }
        )
    report.table(tests)
    return table["retrieve"]["Both@10 %"]


def run(bench):
    report = bench.report
    if not bench.options.hotpot:
        report.note("Skipped: no --hotpot FILE was given.")
        return
    questions, documents = read(bench.options.hotpot)
    db = bench.enter_context(sqlvec.connect(bench.new_folder() / "hops.db", autocommit=True))
    assert not graph.ingest(db, documents, progress=True).failures
    results = [_shares(db, *each) for each in questions[: bench.options.queries]]
    report.note(f"{len(documents):,} paragraphs. Only the gold-title filter sees a label.")
    _show(report, f"First {len(results[:TUNED_ON])}, tuned on", results[:TUNED_ON])
    if held_out := results[TUNED_ON:]:
        report.judge(targets.BOTH_FOUND, _show(report, f"Other {len(held_out)}", held_out))
        _show(report, f"All {len(results)}", results)
