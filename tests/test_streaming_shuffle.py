"""Large and odd shuffles, held equal to Python's stable sort whatever the threads, splits and memory."""

import random
import re
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from servers.tools import program
from streaming.cases import BY_FIELDS, COMPARATOR, SUM

# With the least memory, there are more runs than one merge can take.
MACHINES = ["--threads 1", "--threads 3 --memory 1M", "--threads 2 --memory 16M"]


def run(headrig, lines, settings, options):
    Path("input").write_bytes(b"".join(line + b"\n" for line in lines))
    settings = settings.split() if isinstance(settings, str) else settings
    headrig.ok("streaming", *settings, "-input", "input", "-output", "output", "-mapper", "cat", *options.split())
    return [path.read_bytes().split(b"\n")[:-1] for path in sorted(Path("output").glob("part-*"))]


def reducer_of(key, start):
    for byte in key:
        start = (31 * start + (byte ^ 128) - 128) % 2**32
    return start % 2**31 % 3


@pytest.mark.parametrize("machine", MACHINES)
def test_keys_of_any_shape_keep_their_values_in_input_order(headrig, machine):
    dice = random.Random(1)
    stems = [b"", b"abcde", b"https://example.org/a/long/path/", b"x" * 250]
    keys = [dice.choice(stems) + bytes(dice.choices(b"\0\1a\xff", k=dice.randrange(11))) for _ in range(9000)]
    records = [(dice.choice(keys), b"%d" % number) for number in range(90_000)]
    records[500:500] = [(b"k" * 300_000 + end, b"v" * 700_000) for end in (b"b", b"", b"a")]
    parts = run(headrig, map(b"\t".join, records), "-D mapred.map.tasks=9", f"-reducer cat -numReduceTasks 3 {machine}")
    reducers, expected = {key: reducer_of(key, 1) for key in dict(records)}, [[], [], []]
    for key, value in sorted(records, key=lambda record: record[0]):
        expected[reducers[key]].append(key + b"\t" + value)
    assert parts == expected


@pytest.mark.parametrize("machine", MACHINES)
def test_secondary_sort(headrig, machine):
    dice = random.Random(2)

    def number():
        digits = "".join(dice.choices("0019", k=dice.choice([1, 2, 3, 254, 256])))
        return dice.choice(["", "-"]) + digits + dice.choice(["", ".0", ".5", ".05", ".50"])

    rows = [("".join(dice.choices("\0\1\2é", k=dice.randrange(4))), number(), str(n)) for n in range(20_000)]
    settings = [*COMPARATOR.split(), "-Dmapred.text.key.comparator.options=-k1,1r -k2n", "-Dmapred.map.tasks=4"]
    settings += ["-Dstream.num.map.output.key.fields=2", "-Dnum.key.fields.for.partition=1"]
    parts = run(
        headrig, ["\t".join(row).encode() for row in rows], settings, f"{BY_FIELDS} -numReduceTasks 3 {machine}"
    )
    rows.sort(key=lambda row: Decimal(row[1]))
    rows.sort(key=lambda row: row[0].encode(), reverse=True)
    assert parts == [["\t".join(row).encode() for row in rows if reducer_of(row[0].encode(), 0) == n] for n in range(3)]


@pytest.mark.parametrize("machine", MACHINES[:2])
@pytest.mark.parametrize("steps", ["-combiner sum.sh -reducer sum.sh", "-reducer aggregate"])
def test_totals_do_not_depend_on_how_often_they_are_combined(headrig, machine, steps):
    Path("sum.sh").write_text(SUM)
    words = random.Random(3).choices(range(2000), k=60_000)
    parts = run(headrig, [b"LongValueSum:%d\t1" % word for word in words], "", f"{steps} -numReduceTasks 2 {machine}")
    totals = [line.removeprefix(b"LongValueSum:") for part in parts for line in part]
    assert sorted(totals) == sorted(b"%d\t%d" % total for total in Counter(words).items())


@pytest.mark.parametrize("size", [1, 2, 3, 7])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "<>", "=="])
def test_every_line_goes_to_one_task(headrig, ending, size):
    lines = ["", "one", "", "", "two two", "3", "=x", "last"]
    settings = f"-D fs.local.block.size={size}" + f" -D textinputformat.record.delimiter={ending}" * (ending > " ")
    Path("input").write_bytes(("\ufeff" + ending.join(lines)).encode())
    headrig.ok("streaming", *settings.split(), "-input", "input", "-output", "output", "-mapper", "cat")
    assert Path("output/part-00000").read_text() == "".join(f"{line}\t\n" for line in sorted(lines))


def test_a_shuffle_ten_times_the_memory_keeps_within_it(headrig):
    Path("input").write_text("1\n2\n3\n4\n")
    Path("m.awk").write_text('{ srand($2); for (i = 0; i < 900000; i++) printf "%.9f\\t%0180d\\n", rand(), i }')
    job = ["-input", "input", "-output", "output", "-inputformat", "NLineInputFormat", "-mapper", "awk -f m.awk"]
    job += ["-reducer", "env LC_ALL=C sort -c -s -k1,1", "--memory", "64M", "--threads", "2"]
    command = [program("time"), "-f", "peak=%M", headrig.binary, "streaming", *job]
    done = subprocess.run(command, env=headrig.env, capture_output=True, text=True, check=True)
    figures = {name: int(figure) for name, figure in re.findall(r"(\w.*)=(\d+)", done.stderr)}
    assert figures["Reduce input records"] == 3_600_000
    assert figures["peak"] << 10 <= 64 << 20 <= figures["Bytes spilled to disk"] / 10
