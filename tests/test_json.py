"""JSON in its layouts, held equal to Python's `json`."""

import json
import random

import pytest
from support.files import KINDS, events, write, write_jsonl

RECORDS = [json.loads(line) for line in events().splitlines()]
LAYOUTS = {
    "array-on-one-line": json.dumps(RECORDS),
    "array-on-many-lines": json.dumps(RECORDS, indent=2),
    "array-a-record-a-line": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]\n",
    "pretty-values": "\n".join(json.dumps(record, indent="\t") for record in RECORDS),
    "pretty-values-joined": "".join(json.dumps(record, indent=1) for record in RECORDS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(headrig, layout):
    assert headrig.counts(write("e.json", LAYOUTS[layout]), "kind") == KINDS


def test_a_fault_in_an_array_has_its_true_line(headrig):
    write("e.json", json.dumps([{"v": 1}, {"v": 2}, {"v": "many"}], indent=2))
    headrig.refused(["count", "e.json", "--sum", "v"], "e.json:8", "many")
    headrig.refused(["count", write("e.json", '[{"v":1},\n{"v":2}')], "e.json:2", "cut off")


def test_an_array_of_numbers_is_not_one_row(headrig):
    headrig.refused(["count", write("e.json", "[1,2,3]")], "e.json")


def test_a_key_counts_only_at_its_own_depth(headrig):
    lines = [{"x": {"kind": "no"}, "kind": "a"}, {"note": '"kind": "no" \\', "kind": "a"}, {"list": [{"kind": "no"}]}]
    text = "".join(json.dumps(line) + "\n" for line in lines) + '{ "\\u006bind" :\t"\\u0061" }\n'
    assert headrig.counts(write("e.jsonl", text), "kind") == {"a": 3, None: 1}


@pytest.mark.parametrize("value", ['"x"', "1.5", '{"x":1}'])
@pytest.mark.parametrize(("key", "form"), [("v", '"v":%s'), ("n.v", '"n":{"v":%s}')])
def test_a_line_that_lacks_a_comma_does_not_change_a_type(headrig, key, form, value):
    lines = ['{"a":1,%s}\n' % (form % 7)] * 200_000
    lines[50_000] = '{"a":1 "b":2,%s}\n' % (form % value)
    write("e.jsonl", "".join(lines))
    headrig.refused(["count", "e.jsonl", "--by", key], "e.jsonl:50001", "comma")
    assert headrig.rows("count", "e.jsonl", "--by", key, "--skip-bad") == [{key: 7, "count": 199_999}]


def test_of_repeated_keys_the_last_wins(headrig):
    write("e.jsonl", '{"k":"a","k":"b"}\n{"k":"a","k":null}\n{"u":{"x":1},"u":{"y":2}}\n')
    assert headrig.counts("e.jsonl", "k") == {"b": 1, None: 2}
    assert headrig.rows("count", "e.jsonl", "--where", "k = 'a'") == [{"count": 0}]
    assert headrig.rows("convert", "e.jsonl", "--select", "u.y")[2] == {"u.y": 2}
    assert without_nulls(headrig.rows("convert", "e.jsonl")) == [{"k": "b"}, {}, {"u": {"y": 2}}]


def test_half_a_surrogate_pair_is_repaired(headrig):
    write("e.jsonl", '{"t":"cut \\ud83d"}\n{"t":"\\ude00\\ud83d\\ude00"}\n{"t":"\\ud83d\\u0041"}\n')
    assert set(headrig.counts("e.jsonl", "t")) == {"cut \ufffd", "\ufffd😀", "\ufffdA"}


def without_nulls(value):
    """A field that is absent and one that is null are the same to headrig."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


SCALARS = [
    [0, -1, 2**53 + 1, 2**63, -(2**70)],
    [0.1, -2.5e-300, 1e22, 3],
    ["", "a", '"', "\\", '\\"}', "{[:,]}", "\n\t\0", "é😀", "007", "NaN", "null", " padded ", "x" * 130],
    [True, False],
]


def random_maker(rng: random.Random, depth: int):
    """A function that makes values of one random shape, with now and then one of another."""
    kind = rng.randrange(6 if depth else 4)
    fields = {rng.choice(["a", "B", "b", "é", "a.b", '"', ""]): random_maker(rng, depth - 1) for _ in range(depth)}
    stray = rng.choice([0, 0, 0.02])

    def make():
        if rng.random() < 0.1:
            return None
        if rng.random() < stray:
            return rng.choice([*rng.choice(SCALARS), [], {}, [[]], {"z": 1}])
        if kind == 4:
            return {name: field() for name, field in fields.items() if rng.random() < 0.8}
        if kind == 5:
            return [next(iter(fields.values()))() for _ in range(rng.randrange(3))]
        return rng.choice(SCALARS[kind])

    return make


@pytest.mark.parametrize("seed", range(12))
def test_random_records_come_back_unchanged(headrig, seed):
    rng = random.Random(seed)
    makers = {f"f{at}": random_maker(rng, 3) for at in range(10)}
    rows = [{name: make() for name, make in rng.sample(list(makers.items()), 8)} for _ in range(300)]
    styles = [{"separators": (",", ":")}, {"ensure_ascii": False}, {"separators": (" ,\t", " : ")}]
    write("e.jsonl", "".join(json.dumps(row, **rng.choice(styles)) + "\n" for row in rows))
    headrig.ok("convert", "e.jsonl", "-o", "e.parquet")
    for source in ("e.jsonl", "e.parquet"):
        for got, expected in zip(headrig.rows("convert", source), rows, strict=True):
            assert without_nulls(got) == without_nulls(expected)


def test_an_object_used_as_a_map(headrig):
    rows = [{"seen": {f"user{at}": at}} for at in range(20_000)]
    assert headrig.rows("convert", write_jsonl(rows)) == rows
    assert headrig.counts("e.jsonl", "seen.user19999") == {None: 19_999, 19_999: 1}
