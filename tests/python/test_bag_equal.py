"""`headrig.bag` against `dask.bag`: the same answers, with the same order and types, or the same exception."""

import bz2
import gzip
import json
import random
import warnings

import dask
import dask.bag
import headrig.bag
import pandas as pd
import pytest
from headrig import _native
from headrig.bag import _plan
from launch_archive import write_lines

# Values that are equal in Python but written differently, or written alike but different.
PLAIN = [
    "1",
    '"1"',
    "1.0",
    "true",
    "0",
    "-0",
    "-0.0",
    "false",
    "null",
    '"a"',
    '"\\u0061"',
    '"é"',
    '"\\ud83d\\ude00"',
    '""',
]
PLAIN += ["1e2", "100", "2.5E-3", "1e999", "9007199254740993", "9007199254740992.0", '"a\\"b\\\\"', f'"{"long " * 30}"']
ODD = [
    "NaN",
    "-Infinity",
    '"\\ud800"',
    "1" * 30,
    "1" * 50,
    "1" * 5000,
    "[]",
    "[1, [2, {}]]",
    '{"id": 1, "id": 2}',
    "{ }",
]
ODD += ["[" * 100 + "]" * 100, "[" * 5000 + "]" * 5000, '"\u2028\x7f"', '"\\u0000"']
BROKEN = ["01", "1.", ".5", "-", "+1", "1e", "tru", "nul", "'a'", '"\\x"', '"\\u12g4"', '"\t"', '"a', "[1,]", "[1 2]"]
BROKEN += ['{"a": 1,}', '{"a" 1}', "{1: 2}", "[1}", "1 2", "\r1", "\x0c1", "\udcff", '"\udcc3"', ""]
LINES = [
    "",
    " ",
    "[1]",
    "7",
    '"a"',
    "null",
    "{}",
    '{"a": 1} x',
    '\ufeff{"a": 1}',
    '{"a": 1}\r{"a": 2}',
    '{"\\u0061": 3}',
]


def random_line(rng, mess):
    if rng.random() < mess / 3:
        return rng.choice(LINES)

    def value():
        return rng.choice(rng.choice([ODD, ODD, BROKEN]) if rng.random() < mess else PLAIN)

    members = [("a", value()), ("b", value()), ("user", f'{{"id": {value()}, "tags": [{value()}]}}')]
    if rng.random() < 0.2:
        rng.shuffle(members)
    if rng.random() < 0.2:
        members.append((rng.choice(["a", "rare"]), value()))
    if rng.random() < mess:
        members.pop(0)
    comma, colon = rng.choice([(", ", ": ")] * 4 + [(",", ":"), (" ,\t", " :  ")])
    return "{" + comma.join(f'"{key}"{colon}{text}' for key, text in members) + rng.choice(["}", "}", " } "])


def random_files(rng, folder):
    """Returns the arguments of `read_text`. One file at most is messy, so that no two tasks race to fail."""
    count, (suffix, pack) = (
        rng.choice([1, 2, 3, 10]),
        rng.choice([("", bytes)] * 4 + [(".gz", gzip.compress), (".bz2", bz2.compress)]),
    )
    messy, end = rng.randrange(count), rng.choice(["\n", "\n", "\r\n"])
    for number in range(count):
        mess = rng.choice([0, 0.01, 0.05]) if number == messy else 0
        lines = [random_line(rng, mess) for _ in range(rng.choice([0, 1, 5, 30, 30]))]
        text = end.join(lines) + (end if lines and rng.random() < 0.8 else "")
        (folder / f"{number}.jsonl{suffix}").write_bytes(pack(text.encode(errors="surrogateescape")))
    choices = [{}] * 4 + [
        {"files_per_partition": 2},
        {"errors": "replace"},
        {"encoding": "latin1"},
        {"linedelimiter": "\n"},
    ]
    if not suffix:
        choices += [{"blocksize": 100_000}] * 2
    return {"urlpath": str(folder / "*"), **rng.choice(choices)}


STEPS = [
    [],
    [("pluck", "a")],
    [("pluck", "b")],
    [("pluck", "a", "none")],
    [("pluck", "rare", None)],
    [("pluck", "rare", 1)],
    [("pluck", "user"), ("pluck", "id")],
    [("pluck", "user"), ("pluck", "absent", False)],
    [("pluck", "user", None), ("pluck", "id")],
    [("pluck", "user"), ("pluck", "tags"), ("pluck", 0)],
    [("pluck", "user"), ("pluck", "tags"), ("flatten",)],
    [("pluck", ["a", "b"])],
    [("filter", lambda record: record["a"] == 1), ("map", lambda record: record["b"])],
    [("pluck", "a"), ("map", repr), ("repartition", 1)],
]
ENDS = [
    lambda bag: bag.compute(),
    lambda bag: bag.take(2),
    lambda bag: bag.count().compute(),
    lambda bag: bag.distinct().compute(),
    lambda bag: bag.frequencies().compute(),
    lambda bag: bag.frequencies(split_every=2, sort=True).take(3),
    lambda bag: bag.frequencies().topk(2, key=1).compute(),
    lambda bag: bag.persist().count().compute(),
]


def outcome(run, *arguments):
    """`repr` tells 1 from 1.0 and True, and shows the order of keys."""
    try:
        with dask.config.set(scheduler="sync"), warnings.catch_warnings(action="ignore"):
            result = run(*arguments)
    except Exception as error:
        return type(error), str(error)
    return None, result if isinstance(result, pd.DataFrame) else repr(result)


def pipeline(db, reading, steps, end):
    bag = db.read_text(**reading).map(json.loads)
    for method, *arguments in steps:
        bag = getattr(bag, method)(*arguments)
    return end(bag)


@pytest.mark.parametrize("seed", range(150))
def test_random_pipelines(seed, tmp_path):
    rng = random.Random(seed)
    reading = random_files(rng, tmp_path)
    for steps in rng.sample(STEPS, 5):
        case = reading, steps, rng.choice(ENDS)
        assert outcome(pipeline, headrig.bag, *case) == outcome(pipeline, dask.bag, *case), case


def mutated(rng):
    text = bytearray(random_line(rng, 0.05).encode(errors="surrogateescape"))
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(text) + 1)
        text[at : at + rng.randrange(2)] = rng.choice([b"", bytes([rng.choice(b'{}[],:"\\ \t\x00\x1f-+.eE019ut\xc3')])])
    return bytes(text)


def test_rust_accepts_no_line_that_python_refuses_and_most_that_it_takes():
    """A sound line comes first, so that the second is read by what the parser remembers of it."""
    rng, accepted, sound = random.Random(1), 0, 0
    for _ in range(20_000):
        lines = [random_line(rng, 0).encode() + b"\n", mutated(rng) + b"\n"]
        sources = [(b"".join(lines), False)]
        failure, expected = outcome(lambda lines: [json.loads(line.decode()) for line in lines], lines)
        sound += failure is None
        for path in [((), None), (("a",), "0")]:
            if _native.count(sources, path):
                accepted += 1
                assert failure is None, lines
        if records := _native.records(sources, ((), None)):
            assert outcome(list, records[0]) == (failure, expected), lines
    assert accepted > 2 * 0.85 * sound > 10_000


def test_lines_longer_than_a_chunk(tmp_path):
    lines = [json.dumps({"pad": "é" * size, "a": size}, ensure_ascii=False) for size in (1, 131_070, 700_000, 2)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert _native.Tally.of([(str(tmp_path / "a.jsonl"), False)], (["a"], None)).to_dict() == {
        1: 1,
        131_070: 1,
        700_000: 1,
        2: 1,
    }


PACKED = gzip.compress(b'{"a": 1}\n' * 1000, mtime=0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("two.gz", PACKED + b"\0\0" + PACKED),
        ("cut.gz", PACKED[:-9]),
        ("trailer.gz", PACKED[:-2]),
        ("checksum.gz", PACKED[:-8] + b"\0\0\0\0" + PACKED[-4:]),
        ("length.gz", PACKED[:-4] + b"\0\0\0\0"),
        ("garbage.gz", PACKED + b"more"),
        ("empty.gz", b""),
        ("plain.gz", b'{"a": 1}\n'),
        ("packed.jsonl", PACKED),
        ("absent.jsonl", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_odd_files(name, content, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    for end in ENDS:
        case = {"urlpath": str(tmp_path / name)}, [("pluck", "a")], end
        assert outcome(pipeline, headrig.bag, *case) == outcome(pipeline, dask.bag, *case)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"blocksize": 20},
        {"blocksize": "1kB"},
        {"include_path": True},
        {"linedelimiter": ","},
        {"blocksize": 20, "files_per_partition": 2},
        {"files_per_partition": 0},
        {"encoding": "nonesuch"},
        {"compression": "nonesuch"},
        {"urlpath": "nonesuch-*.jsonl"},
    ],
    ids=str,
)
def test_lines_and_partitions(options, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": 1, "b": 2}\r\n' * 9 + b"[3]")
    (tmp_path / "b.jsonl").write_bytes(b"")

    def lines(db):
        bag = db.read_text(**{"urlpath": str(tmp_path / "*"), **options})
        return bag.npartitions, bag.compute(), outcome(lambda: bag.map(json.loads).count().compute())

    assert outcome(lines, headrig.bag) == outcome(lines, dask.bag)


# The first value of each sets Dask's type for the column. None is a decimal among integers: there the two differ.
COLUMNS = {
    "text": ['"a"', '"é\\n"', '""', "null"],
    "int": ["1", "-7", "9007199254740993"],
    "float": ["0.5", "2", "-0", "1e999", "null"],
    "bool": ["true", "false"],
    "nested": ['{"id": 1}', "[1]", "null", "{}"],
    "unknown": ["null", "1", "2"],
}
MISFITS = ['"7"', '"x"', "null", "3", "2.0", "true", "[]", "NaN", "1" * 25, '"\\ud800"']
METAS = [{}] * 4 + [{"columns": ["int", "text", "absent"]}, {"columns": ["int", "int"]}]
METAS += [
    {"meta": {"text": object, "int": "float32", "float": "Float64"}},
    {"meta": [("text", "category"), ("bool", int)]},
]


@pytest.mark.parametrize("seed", range(120))
def test_random_frames(seed, tmp_path):
    rng = random.Random(seed)
    names = rng.sample(list(COLUMNS), rng.randint(3, len(COLUMNS)))
    for number in range(3):
        rows = [{name: rng.choice(COLUMNS[name]) for name in names} for _ in range(rng.choice([0, 2, 20, 20]))]
        if rows and number == 1 and rng.random() < 0.6:
            rng.choice(rows)[rng.choice(names)] = rng.choice([*MISFITS, None, None, None])
        if number == 0:
            rows.insert(0, {name: COLUMNS[name][0] for name in names})
        lines = ("{" + ", ".join(f'"{name}": {text}' for name, text in row.items() if text) + "}\n" for row in rows)
        (tmp_path / f"{number}.jsonl").write_text("".join(lines))
    options = rng.choice(METAS)
    case = {"urlpath": str(tmp_path / "*")}, [], lambda bag: bag.to_dataframe(**options).compute()
    with dask.config.set({"dataframe.convert-string": rng.choice([None, False])}):
        (our_failure, ours), (failure, theirs) = (outcome(pipeline, db, *case) for db in (headrig.bag, dask.bag))
    assert our_failure == failure, (ours, theirs)
    if failure:
        assert ours == theirs
    else:
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
        assert repr(ours.to_numpy().tolist()) == repr(theirs.to_numpy().tolist())


@pytest.mark.parametrize(
    "ask",
    [
        lambda frame: frame.name.value_counts(),
        lambda frame: frame.name.value_counts(dropna=False, normalize=True),
        lambda frame: frame.width.value_counts(sort=True),
        lambda frame: frame.width.value_counts(split_out=3),
        lambda frame: frame.width.value_counts().partitions[5:20],
        lambda frame: frame.name.value_counts().nlargest(3),
        lambda frame: frame[frame.width > 3].name.head(5, compute=False),
        lambda frame: frame.assign(twice=frame.width * 2).groupby(frame.name).twice.sum(),
    ],
)
def test_counts_over_many_partitions_keep_their_order(ask, tmp_path):
    rng = random.Random(3)
    for number in range(2 * _plan.JOINED + 1):
        rows = [
            {"name": rng.choice([*"abcdefghij", None]) if row else "a", "width": rng.randrange(30)} for row in range(20)
        ]
        write_lines(tmp_path / f"{number}.jsonl", rows)
    ours, theirs = (db.read_text(str(tmp_path / "*")).map(json.loads) for db in (headrig.bag, dask.bag))
    # Without `meta`, Dask counts the first record once more for each empty partition.
    ours, theirs = ask(ours.to_dataframe()), ask(theirs.to_dataframe(meta={"name": "str", "width": int}))
    assert ours.optimize().npartitions == theirs.optimize().npartitions
    pd.testing.assert_series_equal(ours.compute(), theirs.compute())
