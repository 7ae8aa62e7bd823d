"""Streaming jobs give what Hadoop's local runner gave, and refuse what only it can do."""

import json
from pathlib import Path

import pytest
from streaming.case import RECORDED, Case, contents
from streaming.cases import AB, CASES, CAT, CODEC, LIB, MAP_ONLY, text

HADOOP = json.loads(RECORDED.read_text())


def run(headrig, case, *more):
    case.lay_out(Path())
    return headrig.run("streaming", *case.arguments(), *more)


def reported(stderr):
    """The counters that the tasks have reported, in the recorded form."""
    found, group = [], None
    for line in stderr.decode().rpartition("Counters: ")[2].splitlines()[1:]:
        if not line.startswith("\t\t"):
            group = line[1:]
        elif group != "Map-Reduce Framework":
            found.append(f"{group},{line[2:]}")
    return found


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.ours is None])
def test_as_on_hadoop(headrig, name):
    done, hadoop = run(headrig, CASES[name]), HADOOP[name]
    assert (done.returncode, contents(Path("output"))) == (hadoop["status"], hadoop["files"]), done.stderr
    if done.returncode:
        assert b"error: " in done.stderr and b"panicked" not in done.stderr
    else:
        assert reported(done.stderr) == hadoop["counters"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.ours is not None])
def test_hadoops_accidents_are_left_out(headrig, name):
    done, expected = run(headrig, CASES[name]), {"_SUCCESS": ""} | CASES[name].ours
    assert (done.returncode, contents(Path("output"))) == (0, expected), done.stderr
    assert HADOOP[name]["files"] != expected


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("", "-combiner com.example.Sum", "-combiner: headrig has no JVM, and cannot run com.example.Sum"),
        ("", f"-reducer {LIB}.LongSumReducer", "cannot run org.apache.hadoop.mapred.lib.LongSumReducer"),
        ("", "-partitioner com.example.KeyFieldBasedPartitioner", "cannot run com.example.KeyFieldBasedPartitioner"),
        ("", "-inputformat SequenceFileAsTextInputFormat", "cannot run SequenceFileAsTextInputFormat"),
        ("", f"-outputformat {LIB}.MultipleTextOutputFormat", "MultipleTextOutputFormat"),
        ("", "-inputreader StreamXmlRecordReader,begin=a,end=b", "StreamXmlRecordReader"),
        ("", "-io typedbytes", "cannot run typedbytes"),
        ("-D mapred.output.key.comparator.class=a.B", "", "cannot run a.B"),
        (f"{CODEC}.LzoCodec", "", "LzoCodec"),
        ("", "-reducer absent.py", "no program `absent.py`"),
        ("", "-reducer cut -f1", "no option -f1"),
        ("", "-reducer wc l", "`l` belongs to no option"),
        ("", "-reducer ''", "names no command"),
        ("", "-numReduceTasks two", "mapreduce.job.reduces=two"),
        ("", "-numReduceTasks 9999999999", "too many"),
        ("", "-cmdenv A", "NAME=VALUE"),
        ("", "--memory 12", "512M"),
        ("", "-D a=b", "generic options first"),
        ("-files input/a.txt#x,input#x", "", "shipped as x too"),
        ("-files input/a.txt#../x", "", "plain name"),
        ("-archives broken.zip", "", "cannot ship broken.zip"),
        ("-conf input/a.txt", "", "-conf input/a.txt"),
    ],
)
def test_refusals_name_their_cause_before_any_work(headrig, tmp_path, before, after, words):
    done = run(headrig, Case(f"{before} IO -mapper 'touch {tmp_path}/ran' {after}", AB | {"broken.zip": "PK\3\4"}))
    assert done.returncode == 1 and words in done.stderr.decode()
    assert sorted(path.name for path in Path().iterdir()) == ["broken.zip", "input"]


@pytest.mark.parametrize("words", ["streaming -help", "streaming --help", "streaming -input a -info", "help streaming"])
def test_help(headrig, words):
    assert b"-numReduceTasks" in headrig.ok(*words.split()).stdout


@pytest.mark.parametrize("codec", ["Default", "Gzip", "BZip2", "ZStandard", "Snappy", "Lz4"])
def test_compressed_parts_are_the_next_jobs_input(headrig, codec):
    lines = "".join(f"{number:06}\t{number * 7919 % 1000}\n" for number in range(60_000))
    assert run(headrig, Case(f"{CODEC}.{codec}Codec {MAP_ONLY}", text(lines) | {"input/empty": ""})).returncode == 0
    headrig.ok("streaming", "-input", "output", "-output", "next/day", "-mapper", "cat")
    assert Path("next/day/part-00000").read_text() == lines

    [part] = Path("output").glob("part-00000.*")
    part.write_bytes(part.read_bytes()[:-9])
    headrig.refused(["streaming", "-input", "output", "-output", "cut", "-mapper", "cat"], str(part), "unpacked")


def test_a_total_too_large_is_an_error(headrig):
    done = run(headrig, Case("IO -mapper cat -reducer aggregate", text(f"LongValueSum:a\t{2**62}\n" * 2)))
    assert done.returncode == 1 and b"`LongValueSum:a`: the total does not fit 64 bits" in done.stderr


def test_a_combiner_that_breaks_the_order_draws_a_warning(headrig):
    assert b"out of order" in run(headrig, Case(f"{CAT} -combiner 'sort -r'", AB)).stderr
    assert b"out of order" not in run(headrig, Case("-input input -output o -mapper cat -combiner cat")).stderr
