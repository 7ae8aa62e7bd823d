"""Past `--memory`, a query spills and gives the same answer, or says that it cannot. It never hangs."""

import os

import pytest
from support.files import listing, write

KEYS = 300_000


def key(number: int) -> str:
    return f"a key of some length {number:07}"


@pytest.fixture(scope="module")
def many_keys(tmp_path_factory) -> str:
    """Each key twice, far apart and out of order."""
    rows = "".join(f"{key(number)},{number}\n" for number in (at * 7919 % KEYS for at in range(KEYS)))
    return write(f"{tmp_path_factory.mktemp('keys')}/e.csv", "k,v\n" + rows * 2)


# Each question, and its row for a key's number.
SPILLING = {
    "count": (["count", "--by", "k", "--sum", "v"], lambda n: f"{key(n)},2,{2 * n}"),
    "count-distinct": (["count", "--by", "k", "--distinct", "v"], lambda n: f"{key(n)},2,1"),
    "group": (["sql", "SELECT k, max(v) FROM t GROUP BY k ORDER BY k"], lambda n: f"{key(n)},{n}"),
    "distinct": (["sql", "SELECT DISTINCT v, k FROM t ORDER BY v"], lambda n: f"{n},{key(n)}"),
    "sort": (["sql", "SELECT k FROM t ORDER BY v"], lambda n: f"{key(n)}\n{key(n)}"),
}


@pytest.mark.parametrize(("memory", "threads"), [("64K", 2), ("4M", 1), ("16M", 8)])
@pytest.mark.parametrize("question", SPILLING)
def test_many_keys_in_little_memory(headrig, many_keys, question, memory, threads):
    args, row = SPILLING[question]
    os.mkdir("spill")
    done = headrig.ok(*args, many_keys, "--memory", memory, "--threads", threads, "--temp-dir", "spill", timeout=60)
    is_right = done.stdout.decode().partition("\n")[2] == "".join(f"{row(n)}\n" for n in range(KEYS))
    assert is_right, done.stdout[:200]
    assert listing() == set()


def test_one_distinct_count_of_many_values(headrig, many_keys):
    rows = headrig.rows("count", many_keys, "--distinct", "k,v", "--memory", "4M", timeout=60)
    assert rows == [{"count": 2 * KEYS, "distinct_k": KEYS, "distinct_v": KEYS}]


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("SELECT count(*) AS n FROM t a JOIN t b USING (k)", 4 * KEYS),
        ("SELECT max(r) AS n FROM (SELECT row_number() OVER (PARTITION BY k ORDER BY v) AS r FROM t)", 2),
    ],
    ids=["join", "window"],
)
def test_joins_and_windows_in_little_memory(headrig, many_keys, query, answer):
    assert headrig.rows("sql", query, many_keys, "--memory", "4M", timeout=60) == [{"n": answer}]
