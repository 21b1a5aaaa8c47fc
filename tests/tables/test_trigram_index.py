import random

import pytest

WORDS = ["sea", "seal", "seals", "search", "sear", "ear", "earl", "early", "é", "al", "!", ""]


@pytest.mark.parametrize("threshold", [0, 0.001, 0.3, 0.5, 1])
def test_the_index_decides_similarity_as_a_scan_does(db, threshold):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(WORDS, k=rng.randrange(6))) for _ in range(400)]
    db.execute("CREATE TABLE t (s text); CREATE INDEX ON t USING gin (s gin_trgm_ops)")
    db.load("t", {"s": texts[:350]})
    db.load("t", {"s": texts[350:]})
    db.execute(f"SET pg_trgm.similarity_threshold = {threshold}")
    sql = "SELECT s FROM t WHERE s % $1 ORDER BY s"
    assert "Index Scan" in str(db.execute(f"EXPLAIN {sql}", ("a",)).fetchall())
    indexed = [db.execute(sql, (text,)).fetchall() for text in texts[:30]]
    db.execute("SET sqlvec.rewrites = off")
    assert indexed == [db.execute(sql, (text,)).fetchall() for text in texts[:30]]
    assert any(indexed)
