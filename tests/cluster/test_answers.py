"""A cluster gives the embedded answer, the embedded notes and the embedded errors."""

import gzip
import json
import os
import random
import shlex
import zipfile
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers.logs import ids
from support.files import buried, listing, read_jsonl, write
from support.notes import accounts, left_out, stat

from .runs import FILES, ROWS, addresses, assert_same_lines, contents, failed, is_part, joined_parts, same, site, tasks

QUESTIONS = """
count
count --sum n --distinct visitor
count --by kind,item --sum n --distinct visitor
count --by visitor --top 7
count --by page.tags,_file --where "_line % 3 = 0"
trend --every 1h
trend --by kind --sum n --zone Europe/Berlin
trend --by token --where "token ~ '^t[0-3]a'" --every 6h
trend --by visitor --min-total 45 --top 20
sessions --by visitor
sessions --by visitor,kind --gap 30m --max-length 2h
heatmap --lat lat --lon lon
heatmap --lat lat --lon lon --time time --every 1d
heatmap --lat lat --lon lon --zoom 9
heatmap --lat lat --lon lon --zoom 5 --time time --every 6h --zone Europe/Berlin
heatmap --lat lat --lon lon --zoom 4 --time-of-day
convert
convert --select "id,_file,_line,upper(kind) AS loud" --where "n > 9"
""".strip().splitlines()


@pytest.mark.parametrize("question", QUESTIONS)
def test_verbs(headrig, cluster, logs, question):
    same(headrig, cluster, *shlex.split(question), logs)


def test_sessions_of_two_inputs(headrig, cluster, logs, items):
    done = same(headrig, cluster, "sessions", f"clicks={logs}", f"buys={items}", "--by", "visitor", "--gap", "30m")
    assert sum(len(json.loads(line)["buys"] or []) for line in done.stdout.splitlines()) == 25


def test_rows_that_are_left_out_are_counted_once(headrig, cluster, logs):
    assert left_out(same(headrig, cluster, "trend", logs), "time") == len(range(5, ROWS, 97))


@pytest.mark.parametrize(
    "question",
    [["head", "-n", 2100], ["schema"], ["convert", "--where", "id < 0"], ["count", "--by", "n", "--where", "id < 0"]],
    ids=["head", "schema", "no-rows", "no-keys"],
)
def test_first_looks_and_empty_answers(headrig, cluster, logs, question):
    embedded, done = headrig.ok(*question, logs), headrig.ok(*question, logs, *cluster.options)
    assert_same_lines(done.stdout, embedded.stdout)
    assert done.stderr == embedded.stderr


QUERIES = """
SELECT e.id, i.name FROM e JOIN i ON e.item = i.item WHERE price > 15 ORDER BY 1
SELECT a.id, b.id AS other FROM e a JOIN e b ON a.visitor = b.visitor AND a.time = b.time AND a.id < b.id ORDER BY 1, 2
SELECT id FROM e LEFT JOIN i ON e.item = i.item AND i.price > 10 WHERE i.item IS NULL ORDER BY id
SELECT i.item, count(id) FROM i LEFT JOIN e ON e.item = i.item GROUP BY 1 ORDER BY 1
SELECT item, count(id), count(price) FROM e FULL JOIN i USING (item) GROUP BY item ORDER BY item
SELECT i.item, count(*) FROM i JOIN e ON e.n > i.price GROUP BY 1 ORDER BY 1
SELECT i.item, count(id) FROM i LEFT JOIN e ON e.n > i.price GROUP BY 1 ORDER BY 1
SELECT count(*), count(id), count(price) FROM i FULL JOIN e ON e.n > i.price
SELECT count(*), sum(n * price) FROM e CROSS JOIN i
SELECT item FROM i WHERE item IN (SELECT n FROM e) ORDER BY item
SELECT item FROM i WHERE item NOT IN (SELECT item FROM e) ORDER BY item
SELECT count(*) FROM i WHERE item NOT IN (SELECT n FROM e)
SELECT count(*) FROM e WHERE n NOT IN (SELECT price FROM i WHERE item < 12)
SELECT item FROM i WHERE NOT EXISTS (SELECT 1 FROM e WHERE e.item = i.item AND n > price) ORDER BY item
SELECT count(*) FROM e WHERE n > (SELECT avg(price) FROM i)
SELECT item, (SELECT max(id) FROM e WHERE e.item = i.item) AS latest FROM i ORDER BY item
SELECT item FROM e UNION SELECT item FROM i ORDER BY 1
SELECT n AS v FROM e WHERE id % 1000 = 0 UNION ALL SELECT price FROM i ORDER BY v
SELECT item FROM e EXCEPT SELECT item FROM i ORDER BY 1
SELECT id, sum(n) OVER (PARTITION BY visitor ORDER BY time, id) AS s, rank() OVER (ORDER BY n) AS r FROM e ORDER BY id
SELECT id FROM e QUALIFY row_number() OVER (PARTITION BY kind ORDER BY time DESC, id) = 1 ORDER BY id
SELECT * FROM e ORDER BY n DESC NULLS LAST, id LIMIT 20 OFFSET 5
SELECT count(*) FROM (SELECT id FROM e LIMIT 2500 OFFSET 14000)
SELECT kind, n % 2 AS odd, count(*), median(id) FROM e GROUP BY ROLLUP (kind, odd) ORDER BY 1, 2, 3
SELECT item, array_agg(id ORDER BY id) FROM e GROUP BY item ORDER BY item
SELECT tag, count(*) FROM (SELECT unnest(page.tags) AS tag FROM e) GROUP BY tag ORDER BY tag
SELECT url_decode(kind || '%20' || item) AS k, sum(id + 9000000000000000000) AS wide FROM e GROUP BY k ORDER BY k
SELECT count(*) FROM e WHERE n > (SELECT price FROM i WHERE item = 3)
SELECT kind, count(*) FROM (VALUES (1), (2)) v(x) JOIN (SELECT DISTINCT kind, n FROM e) ON x = n GROUP BY 1 ORDER BY 1
SELECT id, lag(n) IGNORE NULLS OVER (PARTITION BY kind ORDER BY id) AS x FROM e ORDER BY id
SELECT id, sum(n) FILTER (WHERE id > 20) OVER (PARTITION BY kind ORDER BY id) AS x FROM e ORDER BY id
SELECT lead(id) OVER (PARTITION BY n ORDER BY id) a, lag(id) OVER (PARTITION BY n ORDER BY id DESC) b FROM e ORDER BY id
""".strip().splitlines()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM generate_series(1, 5)",
        "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r",
    ],
)
def test_a_query_that_would_not_survive_the_journey_is_refused(headrig, cluster, logs, query):
    headrig.ok("sql", query, f"e={logs}")
    headrig.refused(["sql", query, f"e={logs}", *cluster.options], "cannot run on a cluster", "--cluster")


def test_large_fetches_do_not_wait_for_one_another(headrig, cluster):
    """Several of them are under way at once, and each is larger than what a connection lets be on its way."""
    rng = random.Random(1)
    for name in range(20):
        write(f"{name}.csv", "k\nagain\n" + "".join(f"k{rng.randbytes(100).hex()}\n" for _ in range(40_000)))
    question = ["count", os.path.abspath("*.csv"), "--by", "k", "--top", "1", *cluster.options]
    for _ in range(5):
        assert headrig.rows(*question, timeout=30) == [{"k": "again", "count": 20}]


def test_a_subquery_for_one_value_that_gives_several(headrig, cluster, logs, items):
    query = "SELECT id FROM e WHERE n > (SELECT price FROM i)"
    headrig.refused(["sql", query, f"e={logs}", f"i={items}", *cluster.options], "more than one row")


@pytest.mark.parametrize("query", QUERIES)
def test_sql(headrig, cluster, logs, items, query):
    same(headrig, cluster, "sql", query, f"e={logs}", f"i={items}")


def test_functions_on_workers_know_the_zone(headrig, cluster, logs):
    query = "SELECT to_timestamp('2024-03-31 ' || (item % 10 + 10) || ':00:00') AS at, min(date_trunc('day', time))"
    query += " FROM t GROUP BY 1 ORDER BY 1"
    in_zone = same(headrig, cluster, "sql", query, logs, "--zone", "Europe/Berlin")
    assert same(headrig, cluster, "sql", query, logs).stdout != in_zone.stdout


def test_sql_with_no_table(headrig, cluster):
    assert headrig.rows("sql", "SELECT 1 + 1 AS two", *cluster.options) == [{"two": 2}]
    assert headrig.rows("sql", "SELECT sum(value) AS n FROM range(1000)", *cluster.options) == [{"n": 499_500}]


def test_a_querys_own_failure_reads_the_same(headrig, cluster, logs):
    args = ["sql", "SELECT id * 9000000000000000000 FROM t WHERE id = 9000", logs]
    assert failed(headrig.run(*args, *cluster.options)) == headrig.refused(args)


def test_stats_show_stages_and_workers(headrig, cluster, logs):
    done = same(headrig, cluster, "count", logs, "--by", "kind")
    stages, workers = tasks(done, "stage"), tasks(done, "worker")
    assert len(stages) >= 2 and max(count for _, count in stages) >= 4
    assert {name for name, _ in workers} <= {worker.address for worker in cluster.workers}
    assert sum(count for _, count in workers) == sum(count for _, count in stages)
    assert (stat(done, "files"), stat(done, "lines")) == (FILES, ROWS)


def test_relative_paths_and_packed_files(headrig, cluster, logs):
    for name, content in contents(logs).items():
        write(f"d/{name}.gz", gzip.compress(content, 1))
    same(headrig, cluster, "count", "d/*.gz", "--by", "_file")
    same(headrig, cluster, "sql", "SELECT count(*) FROM 'd/[0-3]*'")


def test_parquet_in(headrig, cluster, logs):
    for file in range(4):
        headrig.ok("convert", f"{logs}/{file}.jsonl", "-o", f"{file}.parquet")
    same(headrig, cluster, "convert", "*.parquet")
    same(headrig, cluster, "trend", "*.parquet", "--by", "kind", "--where", "n > 3")


def test_an_archive(headrig, cluster, logs):
    with zipfile.ZipFile("logs.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in sorted(contents(logs).items()):
            archive.writestr(name, content)
    same(headrig, cluster, "convert", "logs.zip::[1-6].jsonl", "--select", "id,_file")


def test_the_web(headrig, cluster, logs):
    with site(logs) as url:
        same(headrig, cluster, "count", *addresses(url), "--by", "kind,_file")


@pytest.mark.parametrize(
    "question", ["trend --by kind --every 1h", "heatmap --lat lat --lon lon --time time"], ids=["trend", "heatmap"]
)
def test_a_page(headrig, cluster, logs, question):
    headrig.ok(*question.split(), logs, "-o", "embedded.html")
    headrig.ok(*question.split(), logs, "-o", "cluster.html", *cluster.options)
    is_same = Path("cluster.html").read_bytes() == Path("embedded.html").read_bytes()
    assert is_same


def test_standard_input_is_bad_usage(headrig, cluster):
    done = headrig.run("count", "-", *cluster.options, stdin=b'{"a":1}\n')
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"standard input" in done.stderr.lower()


PAD = "x" * 100


@pytest.mark.parametrize(
    ("odd", "question"),
    [('"v":2.75', "count --sum v"), ('"v":"007"', "count --by v"), ('"v":1,"late":true', "count --by late")],
)
def test_late_types(headrig, cluster, odd, question):
    usual = f'{{"v":1,"pad":"{PAD}"}}\n'
    buried("d/2.gz", usual, f"{{{odd}}}\ndamage\n")
    for name in "0134":
        write(f"d/{name}.jsonl", usual * 10 + "damage\n")
    done = same(headrig, cluster, *question.split(), "d", "--bad-lines", "bad.jsonl")
    assert 1 < stat(done, "passes") <= 3
    assert accounts(done)[2] == len(read_jsonl("bad.jsonl")) == 5


@pytest.mark.parametrize("question", ["count", "sessions --by visitor", "convert"])
def test_the_first_of_several_bad_files_is_named(headrig, cluster, damaged, question):
    args = [*question.split(), damaged, "-o", "o.csv"]
    write("o.csv", "earlier")
    assert failed(headrig.run(*args, *cluster.options), f"{damaged}/2.jsonl:101:") == headrig.refused(args)
    assert contents(".") == {"o.csv": b"earlier"}


def test_a_bad_line_that_is_found_last_but_comes_first(headrig, cluster):
    _, far = buried("d/0.gz", f'{{"v":1,"pad":"{PAD}"}}\n', "damage\n")
    for file in range(1, FILES):
        write(f"d/{file}.jsonl", '{"v":1}\ndamage\n')
    failed(headrig.run("count", "d", *cluster.options), f"d/0.gz:{far + 1}:")


def same_bad_lines(headrig, cluster, *args) -> list[dict]:
    same(headrig, cluster, *args, "--bad-lines", "bad.jsonl")
    saved = Path("bad.jsonl").read_bytes()
    os.remove("bad.jsonl")
    headrig.ok(*args, "--bad-lines", "bad.jsonl")
    assert_same_lines(saved, Path("bad.jsonl").read_bytes())
    return read_jsonl("bad.jsonl")


@pytest.mark.parametrize(
    "question",
    [["count"], ["convert"], ["heatmap", "--lat", "lat", "--lon", "lon"]]
    + [["sql", "SELECT count(*) FROM t a JOIN t b USING (id)"]],
    ids=lambda question: question[0],
)
def test_each_bad_line_is_saved_once(headrig, cluster, damaged, question):
    assert len(same_bad_lines(headrig, cluster, *question, damaged)) == FILES - 1


def test_more_bad_lines_than_one_message_holds(headrig, cluster):
    for file in range(2):
        write(f"d/{file}.jsonl", f'{{"v":1}}\n{{"v":2}}\n{{"v":"{PAD * 5}\n' * 20_000)
    assert len(same_bad_lines(headrig, cluster, "count", "d")) == 40_000


LINES = 70_000
# Where the columns `late` and `all_over` of the large file have a word in place of a number.
LATE, ALL_OVER = [42_000, 63_000], [7_000, *range(34_990, 35_010), 63_000, LINES]


@pytest.fixture(scope="module")
def large(tmp_path_factory) -> str:
    """70 MB in one plain file, which is split. Each id is its line's number."""

    def line(at: int) -> str:
        late, all_over = ('"word"' if at in words else 1 for words in (LATE, ALL_OVER))
        return f'{{"id":{at},"late":{late},"all_over":{all_over},"pad":"{PAD * 10}"}}\n'

    return write(f"{tmp_path_factory.mktemp('large')}/e.jsonl", "".join(map(line, range(1, LINES + 1))))


def test_a_large_file_is_shared_out_and_keeps_its_order(headrig, cluster, large):
    done = same(headrig, cluster, "convert", large, "--select", "id")
    assert ids(done.stdout) == list(range(1, LINES + 1))
    assert max(count for _, count in tasks(done, "stage")) >= 2


def test_line_numbers_in_a_large_file(headrig, cluster, large):
    assert headrig.rows("count", large, "--where", "id = _line", *cluster.options) == [{"count": LINES}]


def test_a_bad_line_in_the_middle_of_a_large_file(headrig, cluster, large):
    args = ["count", large, "--sum", "late"]
    assert failed(headrig.run(*args, *cluster.options), f"{large}:{LATE[0]}:") == headrig.refused(args)


def test_bad_lines_all_over_a_large_file(headrig, cluster, large):
    assert [bad["line"] for bad in same_bad_lines(headrig, cluster, "count", large, "--sum", "all_over")] == ALL_OVER


def reading_tasks(done) -> int:
    """The first stage reads the input."""
    return tasks(done, "stage")[0][1]


def user(at: int) -> str:
    return f"user {at * at % 50_021}"


@pytest.fixture(scope="module")
def large_csv(tmp_path_factory) -> str:
    """70 MB with no quotes. Ids count up from 0."""
    rows = "".join(f"{at},{user(at)},{PAD * 10}\n" for at in range(LINES))
    return write(f"{tmp_path_factory.mktemp('large')}/e.csv", "id,user,pad\n" + rows)


def test_a_large_csv_without_quotes_is_shared_out(headrig, cluster, large_csv):
    done = same(headrig, cluster, "convert", large_csv, "--select", "id")
    assert ids(done.stdout) == list(range(LINES))
    assert reading_tasks(done) >= 2


@pytest.mark.parametrize("top", [None, 1000])
def test_many_keys_of_a_large_csv(headrig, cluster, large_csv, top):
    done = same(headrig, cluster, "count", large_csv, "--by", "user", *(["--top", top] if top else []))
    expected = sorted(Counter(map(user, range(LINES))).items(), key=lambda pair: (-pair[1], pair[0]))
    is_right = [tuple(json.loads(line).values()) for line in done.stdout.splitlines()] == expected[:top]
    assert is_right


@pytest.fixture(scope="module")
def quoted_csv(large_csv, tmp_path_factory) -> str:
    """The large CSV with a row of id -1, whose quoted field spans the middle of the file and has lines like rows."""
    content = Path(large_csv).read_bytes()
    middle = content.index(b"\n", len(content) // 2) + 1
    row = b'-1,nobody,"' + b"\n-2,no row,x" * 1000 + b'"\n'
    return write(f"{tmp_path_factory.mktemp('large')}/e.csv", content[:middle] + row + content[middle:])


@pytest.mark.parametrize("options", [[], ["--skip-bad"]], ids=["strict", "skip-bad"])
def test_a_large_csv_is_not_cut_inside_a_late_quoted_field(headrig, cluster, quoted_csv, options):
    args = ["convert", quoted_csv, "--select", "id", "--to", "jsonl", *options]
    embedded, done = headrig.ok(*args), headrig.ok(*args, *cluster.options)
    assert_same_lines(done.stdout, embedded.stdout)
    assert sorted(ids(done.stdout)) == list(range(-1, LINES))
    if options:
        assert accounts(done) == accounts(embedded)


def test_a_large_parquet_file_is_shared_out(headrig, cluster):
    rng = random.Random(1)
    table = pa.table({"id": range(LINES), "pad": [rng.randbytes(1000) for _ in range(LINES)]})
    pq.write_table(table, "e.parquet", row_group_size=3000, compression="none", use_dictionary=False)
    done = same(headrig, cluster, "convert", "e.parquet", "--select", "id")
    assert ids(done.stdout) == list(range(LINES))
    assert reading_tasks(done) >= 2


@pytest.mark.parametrize("question", ["convert", "count --by token", "sessions --by visitor", "convert --where id<0"])
def test_a_folder_of_parts(headrig, cluster, logs, question):
    args = [*question.split(), logs, "--to", "jsonl"]
    embedded, done = headrig.ok(*args), headrig.ok(*args, "-o", "out/", *cluster.options)
    assert_same_lines(joined_parts(contents("out")), embedded.stdout, args[0])
    assert (os.listdir(), done.stderr) == (["out"], embedded.stderr)


def test_workers_write_parquet_parts_into_a_folder_that_is_there(headrig, cluster, logs):
    os.mkdir("out")
    headrig.ok("convert", logs, "-o", "out/", *cluster.options)
    marker, *parts = sorted(os.listdir("out"))
    assert marker == "_SUCCESS" and len(parts) >= 2 and all(is_part(name, "parquet") for name in parts), parts
    assert [row["id"] for row in headrig.rows("convert", "out", "--select", "id")] == list(range(ROWS))


def test_a_second_pass_leaves_no_parts_of_the_first(headrig, cluster):
    usual = f'{{"v":1,"pad":"{PAD}"}}\n'
    buried("d/9.gz", usual, '{"v":2.5}\n')
    for file in range(FILES):
        write(f"d/{file}.jsonl", usual * 10)
    args = ["convert", "d", "--select", "v + 1 AS w", "--to", "jsonl"]
    assert stat(headrig.ok(*args, "-o", "out/", "--stats", *cluster.options), "passes") > 1
    assert_same_lines(joined_parts(contents("out")), headrig.ok(*args).stdout)
    assert sorted(os.listdir()) == ["d", "out"]


def test_a_failure_leaves_folders_as_they_were(headrig, cluster, logs, damaged):
    os.mkdir("empty"), write("earlier/part-00000.parquet", "earlier")
    for folder in ("new/", "empty/"):
        failed(headrig.run("convert", damaged, "-o", folder, *cluster.options), "2.jsonl:101:")
    failed(headrig.run("convert", logs, "-o", "earlier/", *cluster.options), "not an empty folder")
    assert (sorted(os.listdir()), os.listdir("empty")) == (["earlier", "empty"], [])
    assert (listing(), contents("earlier")) == ({"earlier/part-00000.parquet"}, {"part-00000.parquet": b"earlier"})


@pytest.mark.parametrize(
    "question",
    [["convert"], ["convert", "--where", "id < 0"], ["sessions", "--by", "visitor"]],
    ids=["convert", "no-rows", "sessions"],
)
def test_one_parquet_file_that_the_workers_encode(headrig, cluster, logs, question):
    embedded = headrig.ok(*question, logs, "-o", "here.parquet")
    done = headrig.ok(*question, logs, "-o", "there.parquet", *cluster.options)
    here, there = pq.read_table("here.parquet"), pq.read_table("there.parquet")
    if question[0] == "sessions":
        here, there = here.sort_by("visitor"), there.sort_by("visitor")
    assert there.equals(here)
    assert done.stderr == embedded.stderr
