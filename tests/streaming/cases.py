"""Jobs whose outcome on Hadoop is kept in recorded.json. None depends on the order of values within a key."""

import bz2
import gzip
import io
import struct
import tarfile
import zipfile
import zlib

from .case import Case, Files

LIB = "org.apache.hadoop.mapred.lib"
CODEC = "-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress"
BY_FIELDS = f"-partitioner {LIB}.KeyFieldBasedPartitioner"
COMPARATOR = f"-D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator"
# Hadoop reads the size of a block once for each file system that it makes.
BLOCK = "-D fs.file.impl.disable.cache=true -D fs.local.block.size"
CAT = "IO -mapper cat -reducer cat"
MAP_ONLY = "IO -mapper cat -reducer NONE"
SUM = """#!/bin/sh
exec awk -F'\\t' 'NR>1 && ($1 "")!=k {print k "\\t" n; n=0} {k=$1 ""; n+=$2} END {if (NR) print k "\\t" n}'
"""


def text(content: str | bytes, **scripts: str) -> Files:
    return {"input/a.txt": content} | {f"{name}.sh": script for name, script in scripts.items()}


def tar(name: str, content: bytes) -> bytes:
    member, packed = tarfile.TarInfo(name), io.BytesIO()
    member.size, member.mode = len(content), 0o755
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(name: str, content: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def block(size: int, *pieces: bytes) -> bytes:
    """Hadoop's frame around pieces of Snappy or LZ4 data."""
    return struct.pack(">I", size) + b"".join(struct.pack(">I", len(piece)) + piece for piece in pieces)


def sorted_by(options: str, keys: str, fields: int = 1) -> Case:
    settings = f"-D 'mapred.text.key.comparator.options={options}' -D stream.num.map.output.key.fields={fields}"
    return Case(f"{COMPARATOR} {settings} {CAT}", text(keys.replace(" ", "\n").replace("|", "\t") + "\n"))


def parted_by(setting: str) -> Case:
    keys = "a.b.c a.b.d a.c.c b.b.c cc.dd.ee x.y x. x .y.z . é.ü.ß 😀.日本.z long-first.long-second.third ".encode()
    keys += b" \xff.\xc3.z q\xed\xa0\x80.\xf0\x9f.z \xe2\x82.\xed\xb0.\xc0\x80 r.\xf4\x90\x80\x80.s"
    line = f"-D map.output.key.field.separator=. {setting} {CAT} {BY_FIELDS} -numReduceTasks 7"
    return Case(line, text(keys.replace(b" ", b"\n") + b"\n"))


def aggregate(lines: str) -> Case:
    return Case("IO -mapper cat -reducer aggregate", text(lines))


AB = text("b\t2\na\t1\nc\n")
NUMBERED = "".join(f"line {number}\r\n" for number in range(40))
WHERE = 'echo "$map_input_start $map_input_length $mapreduce_map_input_start $mapreduce_task_partition"; cat'

COMMAND_LINE = {
    "last_setting_wins": Case(f"-Dmapreduce.job.reduces=4 -D mapreduce.job.reduces=2 {CAT}", AB),
    "new_name_after_old": Case(f"-D mapred.reduce.tasks=4 -D mapreduce.job.reduces=2 {CAT}", AB),
    "option_beats_setting": Case(f"-D mapreduce.job.reduces=4 {CAT} -numReduceTasks 2", AB),
    "setting_after_option_fails": Case(f"{CAT} -D mapreduce.job.reduces=2", AB),
    "files_after_option_fails": Case(f"{CAT} -files input/a.txt", AB),
    "unknown_option_fails": Case(f"{CAT} -colour red", AB),
    "no_output_fails": Case("-input input -mapper cat", AB),
    "jobconf": Case(f"-D mapred.reduce.tasks=3 {CAT} -jobconf mapred.reduce.tasks=2", AB),
    "empty_setting": Case(f"-D mapred.textoutputformat.separator= {CAT}", AB),
    "repeated_mapper": Case("IO -mapper cat -mapper 'tr a x' -reducer cat", AB),
    "two_dashes": Case("--input input --output output --mapper cat --reducer cat", AB),
    "input_of_many_words": Case("-input a b -output output -mapper cat", {"a": "1\n", "b": "2\n"}),
    "harmless_options": Case(f"-fs file:/// -jt local {CAT} -verbose -mapdebug x -reducedebug y -io text", AB),
    "conf_file": Case(
        f"-D mapred.reduce.tasks=2 -conf job.xml {CAT}",
        AB | {"job.xml": """<?xml version="1.0"?><configuration>
            <property><name>mapreduce.job.reduces</name><value>5</value></property>
            <property><name> mapred.textoutputformat.separator </name><value>&amp;</value></property>
            </configuration>"""},
    ),
    "zero_reducers": Case(f"{CAT} -numReduceTasks 0", AB),
    "identity_reducer": Case(f"IO -mapper cat -reducer {LIB}.IdentityReducer -combiner {LIB}.IdentityReducer", AB),
    "identity_mapper": Case(f"IO -mapper {LIB}.IdentityMapper -numReduceTasks 3", text(NUMBERED)),
    "no_mapper_map_only": Case("IO -reducer NONE", text("\ufeffone\r\ntwo\tx\n\nlast")),
    "no_mapper_with_reducer_fails": Case("IO -reducer cat", AB),
    "unknown_partitioner_fails": Case(f"{CAT} -partitioner com.example.Mine", AB),
    "unknown_program_fails": Case("IO -mapper no-such-program", AB),
}  # fmt: skip

STARTING = {
    "word_count": Case(
        "-files map.sh,sum.sh IO -mapper map.sh -combiner sum.sh -reducer ./sum.sh -numReduceTasks 2",
        text("the fox and the dog\na dog and a cat\n", sum=SUM,
             map="""#!/bin/sh\nexec awk '{for (i=1;i<=NF;i++) print $i "\\t1"}'\n""")
        | {"input/b.txt": "the end\n\nfox fox owl\n"},
    ),
    "command_splitting": Case(
        r"""-files args.sh IO -mapper 'sh args.sh  one "two words" '\''say "hi"'\'' x"y z"w "" a\ b $HOME * | > ;'""",
        text("line\n", args='cat >/dev/null; i=10; for a in "$@"; do i=$((i+1)); printf "%s\\t[%s]\\n" $i "$a"; done'),
    ),
    "tab_is_no_space": Case("""IO -mapper "awk {print\t$2}" """, AB),
    "pipeline": Case("""IO -mapper "sh -c 'cut -f1 | tr a-z A-Z'" -reducer cat""", AB),
    "script_without_first_line": Case("-files m.sh IO -mapper m.sh", text("a\n", m="tr a b\n")),
    "links_and_folders": Case(
        "-files d/one#first,d IO -mapper 'cat - first d/e/two'", AB | {"d/one": "1\n", "d/e/two": "2\n"}
    ),
    "archives": Case(
        "-archives x.tgz#d,z/y.zip IO -mapper 'd/bin/run y.zip/in/two'",
        AB | {"x.tgz": tar("bin/run", b'#!/bin/sh\ncat - "$1"\n'), "z/y.zip": zipped("in/two", b"2\n")},
    ),
    "file_option": Case("IO -file d/m.sh -mapper d/m.sh", AB | {"d/m.sh": "#!/bin/sh\ntr a x\n"}),
    "cache_file": Case("IO -cacheFile d/one#first -mapper 'cat - first'", AB | {"d/one": "1\n"}),
    "cache_archive": Case(
        "-libjars z/y.zip IO -cacheArchive z/y.zip#d -mapper 'cat - d/two'", AB | {"z/y.zip": zipped("two", b"2\n")}
    ),
    "missing_shipped_file_fails": Case(f"-files absent.py {CAT}", AB),
    "unshipped_scripts": Case("IO -mapper bin/m -reducer 'sh r.sh'", text("a\n", r="tr x y") | {"bin/m": "tr a x\n"}),
    "environment": Case(
        "-D 'my.custom-key=hello world' -D mapred.reduce.tasks=2 -D mapred.job.name=envjob -files m.sh,r.sh "
        "IO -mapper m.sh -reducer r.sh -cmdenv GREETING=a=b",
        text("a\n", m="""while read -r l; do f=$mapreduce_map_input_file
            [ "$f" = "$map_input_file" ] && echo "$l\t${f%%/[!/]*} ${f##*/input/}" \
            "$my_custom_key|$GREETING|$mapreduce_job_reduces|${mapred_reduce_tasks-unset}|$mapreduce_job_name" \
            "$mapreduce_task_ismap|$mapred_task_is_map|$mapreduce_job_maps|${TMPDIR+set}"; done""",
            r="""while read -r l; do echo "$l|$mapreduce_task_partition $mapred_task_partition" \
            "$mapreduce_task_ismap ${map_input_file-unset} ${map_input_start-unset}"; done""")
        | {"input/b c.txt": "b\n"},
    ),
    "ids": Case(
        "-files m.sh IO -mapper m.sh -reducer m.sh",
        text("a\n", m="""cat; echo $mapreduce_job_id $mapred_job_id $mapreduce_task_id $mapred_tip_id \
            $mapreduce_task_attempt_id $mapred_task_id | sed 's/local[0-9]*_[0-9]*/N/g'"""),
    ),
    "side_file": Case(
        "-files m.sh IO -mapper m.sh -reducer NONE",
        text("a\n", m='''[ "$mapred_work_output_dir" = "$mapreduce_task_output_dir" ] &&
            d=${mapreduce_task_output_dir#file:} && mkdir -p "$d" && tee "$d/side"'''),
    ),
}  # fmt: skip

HIDDEN = dict.fromkeys(["d1/.skip", "d1/_skip", "d1/_logs/h.txt", "d2/_c.log", "d2/c.txt", "d3/z.txt"], "unread\n")
SEEN = {name: f"{name}\n" for name in ["d1/a.txt", "d2/b.log", "d3/x.txt", "d3/y.txt"]} | {"d1/empty.txt": ""}
KEY_VALUE = "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat"

INPUT = {
    "globs": Case(
        "-input 'd1,d2/*.log' -input 'd3/{x,y}.txt' -input d3/x.txt -output output -mapper cat", HIDDEN | SEEN
    ),
    "globs_of_folders": Case("-input 'd[12],{d3/x,d2/b,d9/q}.???' -output output -mapper cat", HIDDEN | SEEN),
    "missing_input_fails": Case(f"-input absent {CAT}", AB),
    "unmatched_glob_fails": Case(f"-input 'input/*.gz' {CAT}", AB),
    "hidden_input_fails": Case("-input d1/_skip -output output -mapper cat", HIDDEN),
    "subfolder_fails": Case(CAT, AB | {"input/sub/b.txt": "b\n"}),
    "recursion": Case(f"-D mapred.input.dir.recursive=true {CAT}", AB | {"input/s/t/b": "d\n", "input/_s/c": "e\n"}),
    "empty_folder": Case(f"{CAT} -numReduceTasks 2", {"input/_SUCCESS": ""}),
    "empty_folder_map_only": Case(MAP_ONLY, {"input/": ""}),
    "empty_file_gets_a_task": Case("IO -mapper 'wc -l'", text("")),
    "splits": Case(f"{BLOCK}=50 -files m.sh IO -mapper m.sh -reducer NONE", text(NUMBERED, m=WHERE)),
    "splits_with_slack": Case(
        f"{BLOCK}=20 -D mapred.min.split.size=115 -files m.sh IO -mapper m.sh -reducer NONE",
        text(NUMBERED, m=WHERE) | {"input/b.gz": gzip.compress(b"packed\n"), "input/c": "x\n"},
    ),
    "line_ends": Case(MAP_ONLY, text(b"\xef\xbb\xbflf\ncrlf\r\ncr\r\r\n\xef\xbb\xbfmark\n\rlast")),
    "only_a_mark": Case("IO -mapper 'wc -c'", text("\ufeff")),
    "delimiter": Case(
        f"-D textinputformat.record.delimiter=';|' {BLOCK}=4 IO -mapper 'tr \"\\r\" R' -reducer NONE",
        text("one;|two;;|th\nree;|;|fo\rur;|five|;;|six;|seven"),
    ),
    "compressed_input": Case(CAT, {
        "input/a.gz": gzip.compress(b"gz-1\n") + gzip.compress(b"gz-2\n"),
        "input/b.bz2": bz2.compress(b"bz2-1\nbz2-2\n"),
        "input/c.deflate": zlib.compress(b"deflate-1\n") + zlib.compress(b"deflate-2\n"),
        "input/d.snappy": block(6, b"\x03\x08sna", b"\x03\x08p\ns") + block(2, b"\x02\x04n\n"),
        "input/e.lz4": block(4, b"\x40lz4\n"),
        "input/f.txt": "plain\n",
    }),
    "gzip_by_another_name": Case("IO -mapper 'od -An -N2 -tx1'", text(gzip.compress(b"a\n"))),
    "truncated_gzip_fails": Case(CAT, {"input/a.gz": gzip.compress(NUMBERED.encode())[:-20]}),
    "plain_text_as_gzip_fails": Case(CAT, {"input/a.gz": "plain\n"}),
    "gzip_of_no_bytes": Case(CAT, AB | {"input/b.gz": ""}),
    "key_value_format": Case(f"IO {KEY_VALUE} -mapper 'tr \"\\t\" :'", AB),
    "key_value_separator": Case(
        f"-D key.value.separator.in.input.line=, -D stream.map.input.field.separator=:: {MAP_ONLY} {KEY_VALUE}",
        text("a,b,c\nd\n"),
    ),
    "key_value_without_key": Case(f"-D stream.map.input.ignoreKey=true {MAP_ONLY} {KEY_VALUE}", AB),
    "offsets_as_keys": Case(f"-D stream.map.input.ignoreKey=false {MAP_ONLY}", AB),
    "one_line_a_task": Case(f"{MAP_ONLY} -inputformat {LIB}.NLineInputFormat", text("first\nsecond one\r\n3\nlast")),
    "two_lines_a_task": Case(
        f"-D mapred.line.input.format.linespermap=2 {MAP_ONLY} -inputformat {LIB}.NLineInputFormat",
        text("a\nbb\nccc\ndddd\ne\n") | {"input/b": ""},
    ),
}  # fmt: skip

ODD_LINES = text("no tab here\nk1\tv\nk2\t\nk3\ta\tb\t\n\tempty key\n  spaced  \ndup\ndup\n")
KEY_ONLY = "-D stream.reduce.output=keyonlytext"

RECORDS = {
    "trailing_tab": Case(CAT, text("no tab here\nk1\tv\nk2\t\nk3\ta\tb\t\n\n  spaced  \ndup\ndup\n")),
    "reducer_input": Case("IO -mapper cat -reducer 'tr \"\\t\" |'", ODD_LINES),
    "printed_line_ends": Case(r"""IO -mapper "sh -c 'cat; printf \"x\\ry\\r\\nz\"'" """, AB),
    "separators": Case(
        "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 "
        "-D stream.reduce.input.field.separator=:: -D stream.reduce.output.field.separator=:: "
        f"-D mapreduce.output.textoutputformat.separator=, {CAT}",
        text("b.2.x.y\na.1.z\na.10.w\tq\nonly.one\nnone\nc.3.\n"),
    ),
    "reducer_key_fields": Case(
        f"-D stream.num.reduce.output.key.fields=2 -D mapred.textoutputformat.separator=, {CAT}", ODD_LINES
    ),
    "overlapping_separators": Case(
        f"-D stream.map.output.field.separator=:: -D stream.num.map.output.key.fields=2 {MAP_ONLY}",
        text("a::b::c\na:::b\na::::b\n::\n"),
    ),
    "key_only_output": Case(f"{KEY_ONLY} {CAT}", ODD_LINES),
    "key_only_output_without_reducer": Case(f"{KEY_ONLY} IO -mapper cat", AB),
    "key_only_input": Case(f"-D stream.reduce.input=keyonlytext {CAT}", ODD_LINES),
    "key_only_map_output": Case(f"-D stream.map.output=keyonlytext {MAP_ONLY}", ODD_LINES),
    "key_only_throughout": Case(f"{CAT} -io keyonlytext -inputformat KeyValueTextInputFormat", ODD_LINES),
    "combiner_keys": Case(
        "-D stream.num.map.output.key.fields=2 -D stream.reduce.input.field.separator=: "
        "IO -mapper cat -combiner cat -reducer 'tr \"\\t\" |'",
        text("b\t1\tx\na\t2\ty\na\t1\tz\n"),
    ),
    "combiner_output_stays_put": Case(
        "IO -mapper cat -combiner 'tr abc zyx' -reducer cat -numReduceTasks 2", text("a\t1\nb\t2\nc\t3\nd\t4\n")
    ),
    "map_only_skips_combiner": Case(f"{MAP_ONLY} -combiner false", AB),
}

NUMBERS = "10 9 -3 -20 007 0.5 .25 3.25 1e3 0 -0.5 -0.25 123456789012345678901234567890 3.3 100 -3.5"

ORDER = {
    "byte_order": Case(CAT, text(
        "b\t1\nB\t2\n10\t3\n9\t4\na\t5\na b\t6\na\x01\t7\nab\t8\né\t9\n～\t10\n😀\t11\nn\0ul\t12\n".encode()
        + b"\xff\xfe\tbad \xc3(\n\x80\tlone\n"
    )),
    "default_partition": Case("-D mapreduce.job.reduces=5 IO -mapper cat", text(
        "apple\nbanana\ncherry\ndate\nelderberry\nfig\ngrape\na\nb\nc\né\nnaïve\n日本語\n😀\n"
        "a rather long key that overflows 32 bits\n\t15\n"
    )),
    "secondary_sort": Case(
        f"-D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 {COMPARATOR} "
        f"-D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' -D mapreduce.job.reduces=3 {CAT} {BY_FIELDS}",
        text("ann\t9\tp\nbob\t100\tq\nann\t10\tr\nzoë\t1\ts\ncy\t7\tt\n")
        | {"input/b.txt": "bob\t20\tu\nann\t-3\tv\nzoë\t2.5\tw\ndee\t4\tx\neve\t5\ty\nfay\t6\tz\n"},
    ),
    "partition_without_options": parted_by(""),
    "partition_by_range": parted_by("-D mapred.text.key.partitioner.options=-k1,2"),
    "partition_by_ranges": parted_by("-D 'mapred.text.key.partitioner.options=-k3 -k 2.2,2.4'"),
    "partition_by_whole_key": parted_by("-D mapred.text.key.partitioner.options=-n"),
    "partition_by_count": parted_by("-D num.key.fields.for.partition=1 -D mapred.text.key.partitioner.options=-k2"),
    "sort_options_without_class": Case(f"-D mapred.text.key.comparator.options=-r {CAT}", AB),
    "sort_numbers": sorted_by("-n", NUMBERS),
    "sort_numbers_reversed": sorted_by("-nr", NUMBERS),
    "sort_words_as_numbers": sorted_by("-n", "pear 2 apple 10b 10a -1 10"),
    "sort_ignores_rn": sorted_by("-rn", NUMBERS),
    "sort_reversed": sorted_by("-r", "a ab b a\0 é B"),
    "sort_flags_for_each_range": sorted_by("-r -k1,1 -k2,2n", "a|10 a|9 b|10 b|9 ab|1", 2),
    "sort_by_characters": sorted_by("-k1.2,1.3r -k2.2", "xab|z2 yab|a3 zac|b1 abb|q0 wa|c", 2),
    "sort_to_the_end": sorted_by("-k2", "a|b|c b|b|a c|a|z d|bb|a", 3),
    "sort_missing_field": sorted_by("-k2,2", "a|y b c|x d||e", 3),
    "sort_missing_field_reversed": sorted_by("-k2,2nr", "a|1 b c|-2", 2),
    "sort_equal_numbers": sorted_by("-k1,1n -k2,2", "1.50|b 01.5|a 1.5|c -0|b 0|a 0.0|c", 2),
    "sort_with_bad_option_fails": sorted_by("-k1,x", "a b"),
}  # fmt: skip

AGGREGATE = {
    "aggregate": Case("IO -mapper cat -reducer aggregate -numReduceTasks 2", text(
        "LongValueSum:z\t5\nLongValueSum:a:b\t1\nDoubleValueSum:d\t1.5\nDoubleValueSum:big\t10000000\n"
        "LongValueMax:m\t3\nLongValueMin:m\t3\nStringValueMax:s\tpear\nStringValueMin:s\tpear\n"
        "UniqValueCount:u\tx\nValueHistogram:h\tx\nValueHistogram:h\ty\t3\n"
    ) | {"input/b.txt": (
        "LongValueSum:z\t-2\nlongvaluesum:z\t100\nDoubleValueSum:d\t2.5\nLongValueMax:m\t12\nLongValueMin:m\t-12\n"
        "StringValueMax:s\tZoo\nStringValueMin:s\tZoo\nUniqValueCount:u\tx\nUniqValueCount:u\ty\nValueHistogram:h\tx\n"
    )}),
    "aggregate_doubles": aggregate("".join(
        f"DoubleValueSum:{name}\t{value}\n" for name, value in enumerate(
            ["0.001", "0.0009", "9999999", "-12345678.9", "0", "1e300", " 2.5 ", "3d", "NaN", "-Infinity", "1.", ".5"]
        )
    )),
    "aggregate_utf16": aggregate("".join(f"StringValue{end}:s\t{c}\n" for end in ("Max", "Min") for c in "～😀")),
    "aggregate_histogram": aggregate(
        "".join(f"ValueHistogram:h\t{value}\n" for value in ["a", "b\t7", "c\td\t2", "e\t+4", "a"])
    ),
    "aggregate_replaces_combiner": Case(
        "IO -mapper cat -combiner false -reducer AGGREGATE", text("LongValueSum:\t1\n")
    ),
    "aggregate_without_colon_fails": aggregate("word\t1\n"),
    "aggregate_unknown_type_fails": aggregate("Median:a\t1\n"),
    "aggregate_bad_number_fails": aggregate("LongValueSum:a\t1.5\n"),
}  # fmt: skip

NOISY = """cat
for line in counter:Group,Name,2 'counter:Other, spaced , -5' counter:malformed counter:A,B,x counter:A,B,C,1 \
    'status:nearly done' unknown; do echo "reporter:$line" >&2; done
echo 'job:counter:Prefixed,Name,1' >&2; echo plain log line >&2; exit $1
"""

OUTCOMES = {
    "counters": Case("-files n.sh IO -mapper 'n.sh 0' -reducer 'n.sh 0'", text("b\t2\na\t1\n", n=NOISY)),
    "reporter_prefix": Case("-D stream.stderr.reporter.prefix=job: IO -mapper 'sh n.sh 0'", text("a\n", n=NOISY)),
    "tolerated_exit": Case(
        "-D stream.non.zero.exit.is.failure=false -files n.sh IO -mapper 'n.sh 3' -reducer 'n.sh 3'",
        text("b\t2\na\t1\n", n=NOISY),
    ),
    "mapper_exit_fails": Case("IO -mapper 'grep absent' -reducer cat", AB),
    "reducer_exit_fails": Case("IO -mapper cat -reducer 'grep absent'", AB),
    "combiner_exit_fails": Case(f"{CAT} -combiner 'grep absent'", AB),
    "head_of_little_input": Case("IO -mapper 'head -n 1'", AB),
    "head_forgiven": Case(
        "-D stream.minRecWrittenToEnableSkip_=0 IO -mapper 'head -n 1'", text("line\n" * 2_000_000)
    ),
    "existing_output_fails": Case(CAT, AB | {"output/keep.txt": "must survive\n"}),
    "existing_empty_output_fails": Case(CAT, AB | {"output/": ""}),
    "lazy_output": Case(f"{CAT} -numReduceTasks 9 -lazyOutput", AB),
    "map_only": Case(MAP_ONLY, {"input/a.gz": gzip.compress(b"z\t1\nno tab\nm\t2\t3\n\na\t\n")}),
    "map_only_largest_first": Case(MAP_ONLY, {"input/a": "1\n", "input/b": "333\n", "input/c": "", "input/d": "22\n"}),
    "default_codec": Case(f"-D mapreduce.output.fileoutputformat.compress=true {CAT} -numReduceTasks 4", AB),
    "gzip_output": Case(f"{CODEC}.GzipCodec {CAT} -numReduceTasks 4", AB),
    "bzip2_output": Case(f"{CODEC}.BZip2Codec {CAT} -numReduceTasks 4", AB),
    "snappy_output": Case(f"{CODEC}.SnappyCodec {CAT} -numReduceTasks 4", AB),
    "lz4_output": Case(f"{CODEC}.Lz4Codec {CAT} -numReduceTasks 4", AB),
    "codec_without_compress": Case(f"{CODEC}.GzipCodec -D mapred.output.compress=false {CAT}", AB),
}  # fmt: skip

DIFFERENCES = {
    "differs_empty_partition": Case("IO -mapper cat -reducer 'wc -l'", text(""), {"part-00000": "0\t\n"}),
    "differs_head_of_much_input": Case(
        "IO -mapper 'head -n 1'", text("line\n" * 2_000_000), {"part-00000": "line\t\n"}
    ),
    "differs_cmdenv": Case("IO -mapper 'printenv A' -cmdenv 'A=one two'", text(""), {"part-00000": "one two\t\n"}),
    "differs_repeated_files": Case(
        "-files d/a -files d/b IO -mapper 'cat a b'",
        text("") | {"d/a": "1\n", "d/b": "2\n"},
        {"part-00000": "1\t\n2\t\n"},
    ),
    "differs_empty_number": Case(f"-D mapreduce.job.reduces= {CAT}", text("a\n"), {"part-00000": "a\t\n"}),
    "differs_maps_hint": Case(
        f"-D mapreduce.job.maps=2 {MAP_ONLY}", text("a\nb\nc\n"), {"part-00000": "a\t\nb\t\n", "part-00001": "c\t\n"}
    ),
    "differs_empty_subfolder": Case(CAT, text("a\n") | {"input/sub/": ""}, {"part-00000": "a\t\n"}),
    "differs_bzip2_splits": Case(
        f"{BLOCK}=30 {MAP_ONLY}", {"input/a.bz2": bz2.compress(b"a\n")}, {"part-00000": "a\t\n"}
    ),
    "differs_many_counters": Case(
        """IO -mapper "sh -c 'seq -f reporter:counter:G,%g,1 130 >&2'" """, text(""), {"part-00000": ""}
    ),
    "differs_key_only_map_output": Case(
        f"-D stream.map.output=keyonlytext {CAT}", text("a\n"), {"part-00000": "a\t\n"}
    ),
    "differs_long_field_separator": Case(
        f"{COMPARATOR} -D map.output.key.field.separator=:: -D mapred.text.key.comparator.options=-k3 {CAT}",
        text("a::a::bx\na::a::ay\n"),
        {"part-00000": "a::a::ay\t\na::a::bx\t\n"},
    ),
}

CASES = COMMAND_LINE | STARTING | INPUT | RECORDS | ORDER | AGGREGATE | OUTCOMES | DIFFERENCES
