"""Each rewrite, where it must fire and where it must not, as EXPLAIN shows it."""

import re

import pytest

import sqlvec
from sqlvec.planner import estimates, joins
from tests.generated.joins import SCHEMA, Generator


@pytest.fixture(scope="module")
def db():
    with sqlvec.connect(":memory:", autocommit=True) as db:
        db.execute("""
            CREATE TABLE tags (id int PRIMARY KEY, name text);
            CREATE TABLE users (id int PRIMARY KEY, tag int, age int);
            CREATE TABLE posts (id int PRIMARY KEY, author int, editor int, n int, body text);
            CREATE INDEX by_author ON posts (author);
            INSERT INTO tags SELECT n, 't' || n FROM generate_series(1, 5) n;
            INSERT INTO users SELECT n, n % 5 + 1, n % 50 FROM generate_series(1, 1000) n;
            INSERT INTO posts
            SELECT n, n % 1000, n % 999, n % 9, 'x' FROM generate_series(1, 20000) n;
            CREATE VIEW adults AS SELECT id AS who, age + 1 AS next FROM users WHERE age > 17;
        """)
        yield db


def lines(db, sql, options="COSTS off"):
    return [line for (line,) in db.execute(f"EXPLAIN ({options}) {sql}")]


def shape(db, sql):
    """The plan's nodes on one line, as `Parent(Child, Child)`. A plain scan is its table."""
    text, depths, above = "", [], ""
    for line in lines(db, sql):
        is_subplan, above = re.match(r" *(CTE|SubPlan|InitPlan) ", above), line
        if depths and "->  " not in line:
            continue
        depth, title = line.find("->") - 2 * bool(is_subplan), line.split("->  ")[-1]
        closed = sum(deeper >= depth for deeper in depths)
        text += (
            ")" * closed + ", " * bool(closed) + re.sub(r"Seq Scan on (\w+).*", r"\1", title) + "("
        )
        depths = [*depths[: len(depths) - closed], depth]
    text = re.sub(r"Index Scan using (\w+) on \w+", r"[\1]", text + ")" * len(depths))
    return text.replace("()", "")


def cases(text):
    return [
        tuple(" ".join(part.split()) for part in case.split("=>")) for case in text.split("\n\n")
    ]


SHAPES = cases("""
    SELECT next FROM (SELECT * FROM adults) a WHERE who = 3
    => Project(Filter([users_pkey]))

    SELECT * FROM (SELECT upper(body) AS b, n FROM posts) s ORDER BY n LIMIT 3
    => Project(Limit(Sort(posts)))

    SELECT r, r FROM (SELECT random() AS r FROM users) s WHERE r > 0.5
    => Filter(Project(users))

    SELECT id FROM (SELECT id, rank() OVER (ORDER BY age) FROM users) s
    => users

    WITH c AS (SELECT * FROM users) SELECT * FROM c WHERE id = 1
    => [users_pkey]

    WITH c AS MATERIALIZED (SELECT * FROM users) SELECT * FROM c WHERE id = 1
    => With(users, Filter(CTE Scan on c))

    WITH c AS (SELECT id FROM users) SELECT * FROM c UNION ALL SELECT * FROM c
    => With(users, Union All(CTE Scan on c, CTE Scan on c))

    WITH c AS (SELECT random() FROM tags) SELECT * FROM c
    => With(Project(tags), CTE Scan on c)

    SELECT * FROM (SELECT author, count(*) FROM posts GROUP BY 1) s WHERE author = 1 AND count > 1
    => Filter(HashAggregate([by_author]))

    SELECT * FROM (SELECT id FROM users UNION SELECT id FROM posts) s WHERE id = 1
    => Union([users_pkey], [posts_pkey])

    SELECT * FROM (SELECT id FROM users LIMIT 5) s WHERE id = 1
    => Filter(Limit(users))

    SELECT * FROM (SELECT *, rank() OVER (PARTITION BY author) FROM posts) s
    WHERE author = 1 AND id = 1
    => Filter(WindowAgg([by_author]))

    SELECT * FROM users u, tags t WHERE t.id = u.tag AND random() < u.age
    => Filter(Hash Join(users, tags))

    SELECT * FROM users u LEFT JOIN tags t ON t.id = u.tag WHERE t.name <> 'a'
    => Hash Join(users, Filter(tags))

    SELECT * FROM users u LEFT JOIN tags t ON t.id = u.tag WHERE t.name IS NULL
    => Filter(Hash Left Join(users, tags))

    SELECT * FROM users u FULL JOIN tags t ON t.id = u.age WHERE u.tag > 1
    => Hash Left Join(Filter(users), tags)

    SELECT * FROM users u LEFT JOIN (SELECT author, sum(n) FROM posts GROUP BY 1) s ON author = u.id
    WHERE u.id = 7
    => Hash Left Join([users_pkey], HashAggregate([by_author]))

    SELECT * FROM users u, tags t WHERE (t.id = u.tag AND age = 1) OR (t.id = u.tag AND name = 'a')
    => Hash Join(users, tags)

    SELECT * FROM users u, tags t WHERE t.id = u.tag OR name = 'a'
    => Nested Loop Join(users, tags)

    SELECT * FROM tags t, posts p, users u WHERE p.editor = u.id AND u.tag = t.id
    => Hash Join(posts, Hash Join(users, tags))

    SELECT * FROM posts p JOIN tags t ON p.author = t.id
    => Lateral Join(tags, [by_author])

    SELECT * FROM tags t LEFT JOIN posts p ON p.author = t.id
    => Lateral Left Join(tags, [by_author])

    SELECT * FROM posts p JOIN tags t ON p.author = t.id WHERE p.id > 10
    => Lateral Join(tags, Filter([by_author]))

    SELECT * FROM posts p JOIN tags t ON p.editor = t.id
    => Hash Join(posts, tags)

    SELECT * FROM posts p JOIN users u ON p.author = u.id
    => Hash Join(posts, users)

    SELECT * FROM users u, LATERAL (SELECT n FROM posts WHERE editor = u.id) p
    => Hash Join(posts, users)

    SELECT * FROM users u, LATERAL (SELECT n FROM posts WHERE author = u.id LIMIT 1) p
    => Lateral Join(users, Limit([by_author]))

    SELECT * FROM users u LEFT JOIN posts p ON p.author = u.id ORDER BY u.age LIMIT 3 OFFSET 1
    => Limit(Lateral Left Join(Limit(Sort(users)), [by_author]))

    SELECT * FROM users u LEFT JOIN posts p ON p.author = u.id ORDER BY u.age, p.n LIMIT 3
    => Limit(Sort(Hash Left Join(users, posts)))

    WITH RECURSIVE r AS (SELECT 1 AS id UNION SELECT p.id FROM posts p JOIN r ON p.editor = r.id)
    SELECT * FROM r
    => Recursive Union(Project(Result), Hash Join(CTE Scan on r, posts))

    SELECT * FROM posts WHERE editor IN (SELECT id FROM users)
    => Hash Semi Join(posts, users)

    SELECT * FROM posts WHERE author IN (SELECT id FROM tags)
    => Lateral Join(Unique(tags), [by_author])

    SELECT * FROM posts p WHERE NOT EXISTS (SELECT 1 FROM users WHERE id = p.editor AND age > 3)
    => Hash Anti Join(posts, Filter(users))

    SELECT * FROM posts WHERE editor NOT IN (SELECT id FROM users)
    => Filter(posts, users)

    SELECT (SELECT count(*) FROM posts WHERE editor = u.id) FROM users u
    => Project(Hash Left Join(users, HashAggregate(posts)))

    SELECT (SELECT count(*) FROM posts WHERE author = u.id) FROM users u LIMIT 3
    => Project(Limit(users), Aggregate([by_author]))

    SELECT (SELECT sum(1 / n) FROM posts WHERE editor = u.id) FROM users u
    => With(users, Hash Left Join(CTE Scan on outer_1,
       HashAggregate(Hash Semi Join(posts, CTE Scan on outer_1))))

    SELECT CASE WHEN age = 1 THEN (SELECT sum(1 / n) FROM posts WHERE editor = u.id) END
    FROM users u
    => Project(users, Aggregate(Filter(posts)))

    SELECT (SELECT name FROM tags WHERE id = u.tag) FROM users u
    => Hash Left Join(users, tags)

    SELECT (SELECT n FROM posts WHERE author = u.id) FROM users u
    => Project(users, [by_author])

    SELECT * FROM posts WHERE 'a' IS NULL OR CASE 1 WHEN 1 THEN id = 7 END
    => [posts_pkey]

    SELECT * FROM posts WHERE 'a' IS NOT NULL OR id = 7
    => posts

    SELECT * FROM posts WHERE CASE WHEN random() < 2 THEN id = 7 END
    => Filter(posts)

    SELECT * FROM posts WHERE n = 7 ORDER BY n, 1 + 1
    => Filter(posts)

    SELECT * FROM posts ORDER BY CASE WHEN now() IS NULL THEN n ELSE id END LIMIT 3
    => Switch(Limit(Sort(posts)), Limit([posts_pkey]))

    SELECT * FROM posts ORDER BY CASE WHEN now() IS NULL THEN n ELSE editor END LIMIT 3
    => Limit(Sort(posts))

    SELECT * FROM posts ORDER BY CASE WHEN n = 1 THEN author ELSE id END LIMIT 3
    => Limit(Sort(posts))

    SELECT * FROM posts WHERE lower(body) = 'x' AND length(body) < n
    => Chunk Index Scan(posts)

    SELECT * FROM posts WHERE body || n = 'x'
    => Filter(posts)

    SELECT length(body) FROM posts WHERE n > 1 AND length(body) > 2 ORDER BY length(body) LIMIT 3
    => Limit(Sort(Filter(Project(Filter(posts)))))

    SELECT rank() OVER (ORDER BY md5(body)), md5(body) FROM posts ORDER BY 1, id LIMIT 3
    => Limit(Sort(WindowAgg(Limit(Sort(Project(posts))))))

    SELECT row_number() OVER (ORDER BY id) FROM posts ORDER BY id LIMIT 3
    => Limit(Sort(WindowAgg(Limit([posts_pkey]))))

    SELECT rank() OVER (ORDER BY n) FROM posts ORDER BY 1 DESC LIMIT 3
    => Limit(Sort(WindowAgg(posts)))

    SELECT percent_rank() OVER (ORDER BY n) FROM posts ORDER BY n LIMIT 3
    => Limit(Sort(WindowAgg(posts)))

    SELECT * FROM tags, (SELECT rank() OVER (ORDER BY md5(body)) FROM posts
    ORDER BY md5(body) LIMIT 3) s
    => Nested Loop Join(tags, Limit(Sort(WindowAgg(Limit(Sort(Project(posts)))))))

    SELECT length(body), length(body) + 1 FROM posts
    => Project(Project(posts))

    SELECT length(body) FROM posts WHERE n > 1 OR length(body) > 2
    => Project(Filter(posts))

    SELECT md5(body || random()), md5(body || random()) FROM posts
    => Project(posts)
""")


@pytest.mark.parametrize(("sql", "expected"), SHAPES, ids=range(len(SHAPES)))
def test_shape(db, sql, expected):
    assert shape(db, sql) == expected


def test_exists_under_or_runs_once(db):
    sql = "SELECT * FROM users u WHERE age = 1 OR EXISTS (SELECT FROM posts WHERE editor = u.id)"
    assert "  InitPlan 1" in lines(db, sql)


def test_plain_comparisons_come_first_and_guards_keep_their_place(db):
    sql = "SELECT * FROM posts WHERE abs(n) > 0 AND 9 / n > 1 AND body = 'x' AND editor < 5"
    assert re.findall("editor|body|abs|9 /", lines(db, sql)[1]) == ["editor", "body", "abs", "9 /"]


def test_analyze_counts_rows_and_loops(db):
    sql = "SELECT (SELECT max(n) FROM posts WHERE author = t.id) FROM tags t WHERE name > 't3'"
    assert lines(db, sql, "ANALYZE, COSTS off, TIMING off")[:11] == [
        "Project (actual rows=2.00 loops=1)",
        "  Output: (SubPlan 1)",
        "  Compiled: true",
        "  ->  Filter (actual rows=2.00 loops=1)",
        "        Condition: (t.name > 't3'::text)",
        "        ->  Seq Scan on tags t (actual rows=5.00 loops=1)",
        "  SubPlan 1",
        "    ->  Aggregate (actual rows=1.00 loops=2)",
        "          Output: max(posts.n)",
        "          ->  Index Scan using by_author on posts (actual rows=20.00 loops=2)",
        "                Index Cond: (posts.author = t.id)",
    ]


def test_a_repeated_expression_is_computed_once(db):
    sql = "SELECT md5(body), left(md5(body), n) FROM posts WHERE md5(body) > 'a' ORDER BY md5(body)"
    mentions = [line.strip() for line in lines(db, sql) if "md5" in line]
    assert mentions == ["Adds common_1: md5(body)"]


def test_long_constants_are_cut(db):
    (_, output, _) = lines(db, f"SELECT '{list(range(500))}'::vector")
    assert re.fullmatch(r"  Output: '\[0,1,2,[\d,]{40,60}\.\.\.\]'::vector", output)


def test_json(db):
    ((document,),) = db.execute("EXPLAIN (FORMAT json) SELECT * FROM tags ORDER BY name DESC")
    assert document[0]["Plan"] == {
        "Node Type": "Sort",
        "Plan Rows": 5,
        "Sort Key": "name DESC",
        "Plans": [{"Node Type": "Seq Scan on tags", "Plan Rows": 5}],
    }


def test_nested_views_do_not_double_at_each_level(db):
    sql = "SELECT age AS x FROM users"
    for _ in range(25):
        sql = f"SELECT x - x + 1 AS x FROM ({sql}) s WHERE x > 0"
    assert db.execute(f"SELECT sum(x) FROM ({sql}) s").fetchone() == (980,)


@pytest.mark.parametrize("restart", [0.0, estimates.RESTART])
def test_rewrites_change_no_answer(monkeypatch, restart):
    """Where subplans cost nothing to restart, even these small tables are joined by index."""
    monkeypatch.setattr(estimates, "RESTART", restart)
    monkeypatch.setattr(joins, "RESTART", restart)
    with sqlvec.connect(":memory:", autocommit=True) as db:
        db.execute(";".join(SCHEMA))
        for seed in range(12):
            sql, answers = Generator(seed + restart).query(), []
            for rewrites in ("on", "off"):
                db.execute(f"SET sqlvec.rewrites = {rewrites}")
                answers.append(db.execute(sql).fetchall())
            assert answers[0] == answers[1], sql
