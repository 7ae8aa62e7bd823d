"""`sql`, held equal to DuckDB and SQLite."""

import contextlib
import json
import random
import sqlite3
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest
from support import naive
from support.files import jsonl, write, write_csv, write_jsonl


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The named inputs for headrig, and a DuckDB that has the same tables."""
    rng, folder = random.Random(1), tmp_path_factory.mktemp("logs")
    events = [
        {
            "id": at,
            "time": (datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(5000))).isoformat(),
            "kind": rng.choice(["view", "view", "buy", "Näh", None]),
            "n": rng.choice([None, *range(-2, 12)]),
            "item": rng.randrange(25),
            "user": {"id": rng.randrange(30), "geo": rng.choice([None, {"city": "Oslo"}, {"city": "Rome"}])},
            "tags": rng.sample("abcd", rng.randrange(3)),
        }
        for at in range(600)
    ]
    items = [f"{at},item {at},{rng.randrange(1, 80) / 4:.2f},{rng.choice(['ann', 'bob', ''])}\n" for at in range(5, 30)]
    e = write(f"{folder}/e.jsonl", jsonl(events))
    i = write(f"{folder}/i.csv", "item,Item Name,price,user\n" + "".join(items))
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as oracle:
        oracle.sql(f"CREATE TABLE e AS SELECT * REPLACE (time::TIMESTAMP AS time) FROM read_json('{e}')")
        oracle.sql(f"CREATE TABLE i AS FROM read_csv('{i}')")
        yield [f"e={e}", f"i={i}"], oracle


def plain(value):
    """The same for equal values from either engine. Prices keep their spelling in headrig, as text."""
    if isinstance(value, datetime):
        return value.isoformat() + "Z"
    if isinstance(value, str) and value.replace(".", "", 1).isdigit() and "." in value:
        return float(value)
    return round(float(value), 9) if isinstance(value, float | Decimal) else value


QUERIES = """
SELECT * FROM e ORDER BY n DESC NULLS LAST, id LIMIT 20 OFFSET 5
SELECT * FROM i ORDER BY price, item
SELECT * FROM i ORDER BY 3 DESC, 1
SELECT * EXCLUDE (time, tags) FROM e WHERE user.geo.city = 'Oslo' AND n > 9 ORDER BY id
SELECT DISTINCT price FROM i ORDER BY price
SELECT price AS p, count(*) AS c FROM i GROUP BY p ORDER BY p DESC
SELECT price FROM i UNION SELECT price FROM i WHERE item > 9 ORDER BY price
SELECT min(price), max(price), sum(price), avg(price), median(price) FROM i
SELECT max(p) FROM (SELECT price AS p FROM i GROUP BY price)
SELECT user, count(*) FROM i GROUP BY user ORDER BY user NULLS FIRST
SELECT "Item Name" FROM i WHERE user = 'ann' AND price BETWEEN 2.5 AND 15 ORDER BY item
SELECT user.id, user.geo.city, count(*) FROM e GROUP BY 1, 2 HAVING count(*) > 7 ORDER BY 1, 2
SELECT user.id, sum(user.id) AS s FROM e WHERE user.id > 20 GROUP BY user.id ORDER BY user.id
SELECT user FROM e WHERE user.geo IS NULL ORDER BY id LIMIT 9
SELECT kind, count(*), count(n), count(DISTINCT n), sum(n), avg(n), min(n), stddev(n) FROM e GROUP BY kind ORDER BY 1
SELECT kind, n % 2 AS odd, count(*) FROM e GROUP BY ROLLUP (kind, odd) ORDER BY 1, 2, 3
SELECT n, n + 1 AS m, count(*) FROM e GROUP BY n ORDER BY n
SELECT n * 2 AS n FROM e WHERE n > 9 ORDER BY n, id
SELECT sum(n) FILTER (WHERE kind = 'buy'), sum(DISTINCT n), sum(CASE WHEN n > 5 THEN 1 ELSE 0 END) FROM e
SELECT sum(n) * 1.0 / count(*), sum(n) - sum(item), sum(n) % 7, round(sum(n) / 3.0, 2) FROM e
SELECT item FROM e GROUP BY item HAVING sum(n) > 100 ORDER BY sum(n) DESC, item
SELECT e.id, i.price, i.user, e.user.id FROM e JOIN i ON e.item = i.item WHERE price > 15 ORDER BY 1
SELECT item, count(id), count(price) FROM e FULL JOIN i USING (item) GROUP BY item ORDER BY item
SELECT id FROM e LEFT JOIN i ON e.item = i.item AND i.price > 10 WHERE i.item IS NULL ORDER BY id
SELECT a.id, b.id FROM e a JOIN e b ON a.user.id = b.user.id AND a.time < b.time AND a.n = b.n + 12 ORDER BY 1, 2
SELECT count(*) FROM e, i WHERE e.n = i.price
SELECT i.* FROM i WHERE item NOT IN (SELECT item FROM e) ORDER BY item
SELECT count(*) FROM i WHERE item NOT IN (SELECT n FROM e)
SELECT item FROM i WHERE EXISTS (SELECT 1 FROM e WHERE e.item = i.item AND n > price) ORDER BY item
SELECT item, (SELECT max(n) FROM e WHERE e.item = i.item) AS most FROM i ORDER BY item
SELECT item FROM i WHERE price > (SELECT avg(price) FROM i) ORDER BY item
SELECT item FROM e EXCEPT SELECT item FROM i ORDER BY 1
SELECT item FROM e INTERSECT SELECT item FROM i ORDER BY 1
SELECT n AS v FROM e WHERE id < 9 UNION ALL SELECT price FROM i ORDER BY v
WITH x AS (SELECT * FROM e WHERE kind = 'buy') SELECT user.geo.city, sum(n) FROM x GROUP BY 1 ORDER BY 1
WITH x AS (SELECT price AS p, item FROM i), y AS (SELECT p AS q FROM x WHERE item > 9) SELECT q FROM y ORDER BY q
WITH e AS (SELECT item AS id FROM i) SELECT sum(id) FROM e
WITH x(a, b) AS (SELECT item, price FROM i) SELECT a FROM x WHERE b > 9 ORDER BY b, a
WITH RECURSIVE r(k) AS (SELECT min(item) FROM i UNION ALL SELECT k + 1 FROM r WHERE k < 9) SELECT k FROM r ORDER BY k
SELECT id, sum(n) OVER (PARTITION BY user.id ORDER BY time, id), rank() OVER (ORDER BY n) FROM e ORDER BY id
SELECT item, lag(price) OVER w, avg(price) OVER (w ROWS 2 PRECEDING) FROM i WINDOW w AS (ORDER BY price, item) ORDER BY 1
SELECT id FROM e QUALIFY row_number() OVER (PARTITION BY kind ORDER BY time DESC, id) = 1 ORDER BY id
SELECT DISTINCT ON (user) user, item FROM i ORDER BY user, price DESC, item
SELECT date_trunc('hour', time) AS h, count(*) FROM e WHERE time < '2024-03-01 06:00:00' GROUP BY h ORDER BY h
SELECT extract(dow FROM time) AS d, min(time), max(time + INTERVAL '90 minutes') FROM e GROUP BY d ORDER BY d
SELECT tag, count(*) FROM (SELECT unnest(tags) AS tag FROM e) GROUP BY tag ORDER BY tag
SELECT id, tags[1], array_length(tags) FROM e WHERE array_has(tags, 'c') ORDER BY id
SELECT item, array_agg(id ORDER BY id), string_agg(kind, '/' ORDER BY id) FROM e GROUP BY item ORDER BY item
SELECT DISTINCT upper(kind), length(kind), coalesce(kind, '?') || item, regexp_replace(kind, '[aeiou]', '') FROM e ORDER BY 3
SELECT coalesce(n, 0) + 1, nullif(n, 3), greatest(n, item), abs(n), -n FROM e ORDER BY id
SELECT item, CASE WHEN price > 10 THEN price ELSE 0 END, coalesce(price, 0) FROM i ORDER BY 2, 1
""".strip().splitlines()  # noqa: E501


@pytest.mark.parametrize("query", QUERIES)
def test_equals_duckdb(headrig, logs, query):
    inputs, oracle = logs
    expected = [[plain(value) for value in row] for row in oracle.sql(query).fetchall()]
    assert expected
    assert [[plain(value) for value in row.values()] for row in headrig.rows("sql", query, *inputs)] == expected


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Named inputs, and an SQLite with the same tables. Each has null keys, repeated keys and keys the other lacks."""
    rng, folder = random.Random(2), tmp_path_factory.mktemp("twins")
    keys = [None, "", "é", *(f"k{at}" * (at % 20 + 1) for at in range(300))]

    def value(values):
        return rng.choice([None, *values])

    tables = {
        "big": [
            {"id": at, "k": rng.choice(keys[: rng.choice([4, 250])]), "g": value(range(4)), "n": value(range(-3, 9))}
            for at in range(10_000)
        ],
        "small": [
            {"m": value(range(-1, 12)), "name": f"s{at}", "k": k} for at, k in enumerate(keys[:3] + keys[230:] * 2)
        ],
    }
    with contextlib.closing(sqlite3.connect(":memory:")) as oracle:
        for name, rows in tables.items():
            oracle.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
            oracle.executemany(f"INSERT INTO {name} VALUES (:{', :'.join(rows[0])})", rows)
            oracle.execute(f"CREATE INDEX {name}_k ON {name} (k)")
        oracle.execute("CREATE INDEX big_id ON big (id)")
        yield [f"{name}={write_jsonl(rows, f'{folder}/{name}.jsonl')}" for name, rows in tables.items()], oracle


def assert_equals_sqlite(headrig, twins, query: str, *options: str) -> None:
    """Rows may come in any order, unless the query ends in a LIMIT."""
    inputs, oracle = twins
    expected = oracle.execute(query).fetchall()
    rows = [tuple(row.values()) for row in headrig.rows("sql", query, *inputs, *options)]
    assert expected
    extra, missing = Counter(rows) - Counter(expected), Counter(expected) - Counter(rows)
    assert (list(extra)[:3], list(missing)[:3]) == ([], [])
    assert "LIMIT" not in query or rows == expected


def over(window: str, *functions: str) -> str:
    columns = ", ".join(f"{function} OVER ({window}) AS c{at}" for at, function in enumerate(functions))
    return f"SELECT *, {columns} FROM big"


RANKS = ["rank()", "dense_rank()", "sum(n)", "count(*)"]
NEIGHBOURS = ["row_number()", "lag(n)", "lead(k, 2, 'none')", "first_value(n)", "nth_value(id, 3)", "ntile(3)"]
# The two engines differ in where nulls sort by default, so each order says.
WINDOWS = {
    "neighbours": over("PARTITION BY k ORDER BY id", *NEIGHBOURS, "sum(n)"),
    "ties": over("PARTITION BY k ORDER BY n NULLS LAST", *RANKS),
    "falling": over("PARTITION BY g ORDER BY n DESC NULLS LAST, k DESC NULLS FIRST", *RANKS),
    "rows": over("PARTITION BY k ORDER BY id DESC ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING", "sum(n)", "min(n)"),
    "empty-frames": over("PARTITION BY k ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING", "sum(n)", "count(n)"),
    "range": over("PARTITION BY k ORDER BY n DESC NULLS FIRST RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING", "sum(id)"),
    "to-the-end": over(
        "PARTITION BY k ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING", "sum(n)", "last_value(n)"
    ),
    "no-order": over("PARTITION BY k", "sum(n)", "count(*)", "max(id)"),
    "several-keys": over("PARTITION BY n, k, g ORDER BY id DESC", *NEIGHBOURS),
    "expressions": over("PARTITION BY id % 7, substr(k, 1, 2) ORDER BY -id", *NEIGHBOURS),
    "a-constant-key": over("PARTITION BY 'all' ORDER BY id", "row_number()"),
    "no-columns": "SELECT row_number() OVER (PARTITION BY 1) FROM big",
    "only-the-key": "SELECT row_number() OVER (PARTITION BY k) FROM big",
    "several-windows": """SELECT id, lag(id) OVER (PARTITION BY k ORDER BY id) AS a,
        lag(id) OVER (PARTITION BY k ORDER BY id DESC) AS b, sum(n) OVER (PARTITION BY g) AS c,
        rank() OVER (PARTITION BY k, g ORDER BY n NULLS FIRST) AS d, row_number() OVER (ORDER BY id DESC) AS e
        FROM big""",
    "limit": over("PARTITION BY k ORDER BY id", "row_number()") + " ORDER BY c0 DESC, id LIMIT 40 OFFSET 3",
    "sorted-as-the-window": over("PARTITION BY g ORDER BY id", "sum(n)") + " ORDER BY g NULLS LAST, id LIMIT 3000",
    "filtered": f"SELECT * FROM ({over('PARTITION BY k ORDER BY id DESC', 'row_number()')}) w WHERE c0 <= 2 AND n > 0",
    "joined": f"SELECT w.*, name FROM ({over('PARTITION BY k ORDER BY id', 'lag(n)')}) w JOIN small s ON w.k = s.k",
    "of-a-join": "SELECT id, name, sum(n) OVER (PARTITION BY name ORDER BY id) FROM big JOIN small USING (k)",
    "of-counts": "SELECT k, g, rank() OVER (PARTITION BY g ORDER BY count(*) DESC) FROM big GROUP BY k, g",
    "of-no-rows": f"SELECT count(c0) FROM ({over('PARTITION BY k ORDER BY id', 'lag(n)')} WHERE id < 0) w",
}


@pytest.mark.parametrize("settings", ["one-thread", "tiny-memory"])
@pytest.mark.parametrize("window", WINDOWS)
def test_windows_by_key(headrig, twins, window, settings):
    assert_equals_sqlite(headrig, twins, WINDOWS[window], *naive.SETTINGS[settings])


COUNTS = """
SELECT count(*), g, k FROM big GROUP BY k, g
SELECT substr(k, 1, 2), count(1) FROM big WHERE n > 0 GROUP BY 1
SELECT k FROM big GROUP BY k HAVING count(*) BETWEEN 15 AND 20
SELECT k, count(*) AS c FROM big GROUP BY k ORDER BY c DESC, k NULLS LAST LIMIT 30
SELECT k, count(n) FROM big GROUP BY k
SELECT k, count(NULL) FROM big GROUP BY k
SELECT k, count(DISTINCT n) FROM big GROUP BY k
SELECT k, count(DISTINCT 1) FROM big GROUP BY k
SELECT k, count(*) FILTER (WHERE n > 7) FROM big GROUP BY k
SELECT DISTINCT count(*) FROM big GROUP BY k
SELECT c, count(*) FROM (SELECT count(*) AS c FROM big GROUP BY k) x GROUP BY c
SELECT k, count(*) FROM (SELECT k FROM big UNION ALL SELECT k FROM small) x GROUP BY k
SELECT name, count(*) FROM big LEFT JOIN small USING (k) GROUP BY name
SELECT name, (SELECT count(*) FROM big WHERE big.k = small.k) FROM small
""".strip().splitlines()


@pytest.mark.parametrize("query", COUNTS)
def test_counts_by_key(headrig, twins, query):
    assert_equals_sqlite(headrig, twins, query, "--threads", "3")


JOINS = {
    **{
        kind: f"SELECT * FROM {{a}} {kind} JOIN {{b}} ON big.k = small.k" for kind in ["INNER", "LEFT", "RIGHT", "FULL"]
    },
    "condition": "SELECT name, id, m FROM {a} LEFT JOIN {b} ON big.k = small.k AND n < m",
    "two-keys": "SELECT id, name FROM {a} FULL JOIN {b} ON big.k = small.k AND n = m",
    "three-tables": "SELECT * FROM {a} JOIN {b} ON big.k = small.k LEFT JOIN small c ON c.k = big.k AND c.m = n",
    "semi": "SELECT * FROM {a} WHERE k IN (SELECT k FROM {b})",
    "anti": "SELECT * FROM {a} WHERE NOT EXISTS (SELECT 1 FROM {b} WHERE big.k = small.k AND n < m)",
    "not-in": "SELECT * FROM {a} WHERE k NOT IN (SELECT k FROM {b} WHERE k IS NOT NULL)",
    "not-in-nulls": "SELECT count(*) FROM {a} WHERE k NOT IN (SELECT k FROM {b})",
    "exists-or": "SELECT * FROM {a} WHERE k IS NULL OR EXISTS (SELECT 1 FROM {b} WHERE big.k = small.k)",
}


@pytest.mark.parametrize(("a", "b"), [("big", "small"), ("small", "big")])
@pytest.mark.parametrize("join", JOINS)
def test_a_join_keeps_its_rows_and_columns_whichever_side_is_smaller(headrig, twins, join, a, b):
    assert_equals_sqlite(headrig, twins, JOINS[join].format(a=a, b=b), "--threads", "3")


# Half of the keys have no match, some have several, and some are null.
NEAR = "b.id = 2 * a.id + a.g"
LARGE_JOINS = {
    **{kind: f"SELECT a.*, b.k AS other FROM big a {kind} JOIN big b ON {NEAR}" for kind in ["INNER", "LEFT", "FULL"]},
    "RIGHT": f"SELECT a.*, b.k AS other FROM big b RIGHT JOIN big a ON {NEAR} AND a.n < b.n",
    "semi": f"SELECT * FROM big a WHERE EXISTS (SELECT 1 FROM big b WHERE {NEAR} AND a.n < b.n)",
    "anti": f"SELECT * FROM big a WHERE NOT EXISTS (SELECT 1 FROM big b WHERE {NEAR})",
}


@pytest.mark.parametrize("join", LARGE_JOINS)
def test_a_join_of_two_sides_that_do_not_fit(headrig, twins, join):
    assert_equals_sqlite(headrig, twins, LARGE_JOINS[join], "--memory", "256K", "--threads", "2")


def test_tables_are_names_quoted_paths_or_t(headrig):
    write_jsonl([{"v": 1}], "a-1.jsonl"), write_jsonl([{"v": 2}], "a-2.jsonl")
    query = "SELECT sum(v) AS v FROM (SELECT v FROM 'a-*.jsonl' UNION ALL SELECT v FROM t UNION ALL SELECT v FROM x)"
    assert headrig.rows("sql", query, "-", "x=a-2.jsonl", stdin=b"v,w\n10,0\n") == [{"v": 15}]
    headrig.refused(["sql", "SELECT * FROM y", "x=a-2.jsonl"], "`y`")


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("SELECT * FROM t WHERE _line = 1 AND u.id > 0 ORDER BY _file", ["Id", "u"]),
        ("SELECT *, _line FROM t", ["Id", "u", "_line"]),
        ("SELECT * FROM (SELECT * FROM t WHERE u.id + Id > 0)", ["Id", "u"]),
        ("SELECT a.* FROM t a JOIN t b ON a._line = b.u.id", ["Id", "u"]),
        ("WITH x AS (SELECT * FROM t) SELECT u.id FROM x", ["u.id"]),
    ],
)
def test_a_star_shows_the_fields_and_nothing_else(headrig, query, columns):
    [row] = headrig.rows("sql", query, write_jsonl([{"Id": 1, "u": {"id": 1}}]))
    assert list(row) == columns


@pytest.mark.parametrize(
    "query",
    ["SELECT v FROM t ORDER BY v", "SELECT * FROM t ORDER BY 1", "SELECT v FROM (SELECT * FROM t) ORDER BY v"]
    + ["SELECT DISTINCT v FROM t ORDER BY v", "WITH x AS (SELECT v FROM t) SELECT v FROM x WHERE v > 0 ORDER BY v"],
)
def test_numbers_sort_by_value_and_keep_their_spelling(headrig, query):
    shown = headrig.ok("sql", query, write("e.csv", "v\n1.10\n10\n9\n1.1\n")).stdout.split()[1:]
    assert (set(shown[:2]), shown[2:]) == ({b"1.1", b"1.10"}, [b"9", b"10"])


def test_two_columns_of_numbers_are_equal_by_value(headrig):
    write("e.csv", "x,y\n2,2.00\n3,3.50\n")
    assert headrig.rows("sql", "SELECT x FROM t WHERE x = y", "e.csv") == [{"x": 2}]
    assert headrig.rows("sql", "SELECT a.x FROM t a JOIN t b ON a.x = b.y", "e.csv") == [{"x": 2}]


@pytest.mark.parametrize(
    ("left", "right"), [(["1.10", "1.1"], ["1.1", "1.10"]), ([2**53, 2**53 + 1, 2], [2**53, 2.0, 0.5])], ids=str
)
def test_a_join_does_not_merge_keys(headrig, left, right):
    write_csv("k", zip(left), "a.csv"), write_csv("k", zip(right), "b.csv")
    assert headrig.rows("sql", "SELECT count(*) AS n FROM 'a.csv' a JOIN 'b.csv' b ON a.k = b.k") == [{"n": 2}]


def test_a_join_does_not_merge_codes_with_numbers(headrig):
    write("a.csv", "zip,n\n7,1\n"), write("b.csv", "zip,m\n007,1\n7,2\n")
    for join in ("JOIN 'b.csv' b ON a.zip = b.zip", "JOIN 'b.csv' b USING (zip)"):
        assert headrig.rows("sql", f"SELECT m FROM 'a.csv' a {join}") == [{"m": 2}]


@pytest.mark.parametrize("expression", ["v + 1", "v * v", "-v - 2", "CAST(v AS INT)", "v / 0"])
def test_arithmetic_never_wraps_around(headrig, expression):
    headrig.refused(["sql", f"SELECT {expression} FROM t", write_jsonl([{"v": 2**63 - 1}])])


@pytest.mark.parametrize("total", ["sum(v)", "sum(DISTINCT v)", "sum(v) OVER ()", "sum(v + 0)"])
def test_large_sums_are_exact(headrig, total):
    rows = headrig.rows("sql", f"SELECT {total} AS s FROM t", write_jsonl([{"v": 2**63 - 1}, {"v": 2**63 - 2}]))
    assert rows[0] == {"s": 2**64 - 3}


def test_url_decode_never_fails(headrig):
    decoded = {"a%2Fb": "a/b", "C++": "C++", "100%": "100%", "%E9": "%E9", "%C3%A9": "é", "%zz%4": "%zz%4", None: None}
    rows = headrig.rows("sql", "SELECT s, url_decode(s) AS d FROM t", write_jsonl({"s": s} for s in decoded))
    assert {row["s"]: row["d"] for row in rows} == decoded


def test_the_pieces_of_the_analyses_are_functions(headrig):
    query = "SELECT find_point(at) AS p, period_start(as_time(t), '1mo') AS month FROM t"
    done = headrig.ok("sql", query, write_jsonl([{"at": "ÜT: 51.5,5.25", "t": 1541287800}]), "--to", "jsonl")
    assert json.loads(done.stdout) == {"p": {"lat": 51.5, "lon": 5.25}, "month": "2018-11-01T00:00:00Z"}


@pytest.mark.parametrize("statement", ["COPY (SELECT 1) TO 'x.csv'", "CREATE TABLE x (a INT)", "SELECT 1; SELECT 2"])
def test_only_one_query_is_run(headrig, statement):
    headrig.refused(["sql", statement], "quer")
