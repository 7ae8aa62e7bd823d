"""PNG pictures, and tables and charts in a terminal."""

import contextlib
import os
import pty
import re
import subprocess
import termios
import unicodedata
from itertools import groupby
from pathlib import Path

import pytest
from PIL import Image, ImageChops, ImageSequence

BLUE, ORANGE = (0x21, 0x68, 0xC9), (0xE0, 0x6C, 0x12)
MAP = ["--lat", "lat", "--lon", "lon", "--zoom", "8"]
DAILY = ["--time", "time", "--every", "1d"]


def write_csv(header: str, rows) -> str:
    Path("events.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]))
    return "events.csv"


def counted(counts: dict[str, int]) -> str:
    return write_csv("key,n", [(key, 1) for key, count in counts.items() for _ in range(count)])


def daily(views: dict[str, list[int | None]]) -> list[str]:
    rows = [(key, f"2024-03-{at + 1:02}T12:00:00Z", n) for key in views for at, n in enumerate(views[key]) if n]
    return ["trend", write_csv("key,time,views", rows), "--by", "key", "--sum", "views", *DAILY]


def picture(headrig, *args: str) -> Image.Image:
    done = headrig.run(*args, "-o", "out.png")
    assert done.returncode == 0, done.stderr.decode()
    return Image.open("out.png")


def where(image: Image.Image, color: tuple[int, ...]) -> Image.Image:
    """A mask of the pixels that have exactly this colour."""
    red, green, blue = ImageChops.difference(image.convert("RGB"), Image.new("RGB", image.size, color)).split()
    return ImageChops.lighter(red, ImageChops.lighter(green, blue)).point(lambda off: int(off == 0))


def bar_widths(image: Image.Image) -> list[int]:
    mask = where(image, BLUE).tobytes()
    rows = (mask[at : at + image.width].count(1) for at in range(0, len(mask), image.width))
    return [width for width, _ in groupby(rows) if width]


def cell_colors(image: Image.Image) -> list[tuple[int, ...]]:
    """The strong colours that cover more than a step of the legend does, lightest first."""
    colors = image.convert("RGB").getcolors(1 << 24)
    return sorted((rgb for area, rgb in colors if area > 400 and max(rgb) - min(rgb) > 50), key=sum, reverse=True)


def test_bars_are_as_long_as_their_counts(headrig):
    image = picture(headrig, "count", counted({"oak": 400, "pine": 100, "ash": 40}), "--by", "key")
    widths = bar_widths(image)
    assert widths == pytest.approx([widths[0], widths[0] / 4, widths[0] / 10], abs=1.5)
    assert "events.csv" in image.text["Inputs"]
    assert "--by key" in image.text["Options"]


def test_a_picture_of_many_counts_draws_the_largest(headrig):
    image = picture(headrig, "count", counted({f"key{at}": at for at in range(1, 61)}), "--by", "key")
    widths = bar_widths(image)
    assert widths == pytest.approx([widths[0] * count / 60 for count in range(60, 30, -1)], abs=1.5)


def test_keys_of_any_script_look_different(headrig):
    keys = ["東京", "大阪", "שלום", "עולם", "\U000f0001", "\U000f0002"]
    drawn = {picture(headrig, "count", counted({key: 1}), "--by", "key").tobytes() for key in keys}
    assert len(drawn) == len(keys)


def test_lines_follow_their_values_and_break_at_a_day_without_input(headrig):
    image = picture(headrig, *daily({"a": [40, 40, None, 80, 80], "b": [20, 20, None, 20, 20]}))

    def height(color: tuple[int, ...], across: float) -> int | None:
        x = int(image.width * across)
        found = where(image, color).crop((x, 0, x + 1, image.height)).getbbox()
        return found and found[1]

    twenty, forty, eighty = height(ORANGE, 0.2), height(BLUE, 0.2), height(BLUE, 0.8)
    assert forty - eighty == pytest.approx(2 * (twenty - forty), abs=3)
    assert twenty - forty > 100
    assert height(BLUE, 0.48) is None


def test_sessions_are_drawn_as_histograms(headrig):
    rows = [(key, "2024-03-01T10:00:00Z") for key in "aabbccd"]
    image = picture(headrig, "sessions", write_csv("key,time", rows), "--by", "key", "--time", "time")
    one_event, two_events = bar_widths(image.crop((0, 0, image.width // 2, image.height)))
    assert two_events == pytest.approx(3 * one_event, abs=3)


def test_a_map_puts_darker_cells_where_more_happened(headrig):
    image = picture(headrig, "heatmap", write_csv("lat,lon", [(40.4, -3.7)] + [(49.5, 9.5)] * 50), *MAP)
    assert not image.is_animated
    above_legend = image.crop((0, 0, image.width, int(image.height * 0.85)))
    quiet, busy = (where(above_legend, color).getbbox() for color in cell_colors(image))
    assert quiet[2] < busy[0]
    assert quiet[1] > busy[3]


def test_a_map_with_periods_is_animated_on_one_scale(headrig):
    rows = [(49.5, 9.5, f"2024-03-0{day}T12:00:00Z") for day, count in [(1, 1), (2, 50), (4, 1)] for _ in range(count)]
    image = picture(headrig, "heatmap", write_csv("lat,lon,time", rows), *MAP, *DAILY)
    [quiet], [busy], nothing, [quiet_again] = (cell_colors(frame) for frame in ImageSequence.Iterator(image))
    assert sum(busy) < sum(quiet)
    assert (nothing, quiet_again) == ([], quiet)


def test_too_many_frames_are_refused_with_the_option_that_narrows_them(headrig):
    rows = [(49.5, 9.5, f"{year}-03-01T12:00:00Z") for year in (2020, 2024)]
    headrig.refused(["heatmap", write_csv("lat,lon,time", rows), *MAP, *DAILY, "-o", "out.png"], "frames", "--every")
    assert not Path("out.png").exists()


def in_terminal(headrig, *args: str, columns: int = 60, no_color: str = "1") -> list[str]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    env = {"PATH": os.environ["PATH"], "TERM": "xterm-256color"} | ({"NO_COLOR": no_color} if no_color else {})
    shown = b""
    with subprocess.Popen([headrig.binary, *args], stdin=subprocess.DEVNULL, stdout=theirs, env=env) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    return shown.decode().splitlines()


def width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def test_a_terminal_gets_bars_that_line_up_and_fit(headrig):
    lines = in_terminal(headrig, "count", counted({"東京都": 1200, "x" * 200: 600, "oak": 300}), "--by", "key")
    assert [line.split()[:2] for line in lines[2::2]] == [["東京都", "1,200"], ["oak", "300"]]
    assert "…" in lines[3]
    assert max(map(width, lines)) == 60
    assert len({width(line[: line.index("█")]) for line in lines[2:]}) == 1
    longest = lines[2].count("█")
    assert [line.count("█") for line in lines[2:]] == [longest, longest // 2, longest // 4]


def test_colour_is_for_terminals_that_want_it_and_keys_cannot_send_any(headrig):
    args = ["count", counted({"\x1b[31mred": 1}), "--by", "key"]
    plain, colored = in_terminal(headrig, *args), in_terminal(headrig, *args, no_color="")
    assert plain[2].startswith(r"\x1b[31mred")
    assert "\x1b" not in "".join(plain)
    assert colored != plain
    assert [re.sub("\x1b\\[[0-9]+m", "", line) for line in colored] == plain


def test_a_terminal_gets_the_first_rows_and_a_pipe_gets_all_plain(headrig):
    args = ["count", counted({f"{'k' * 90}{at:03}": 1 for at in range(250)}), "--by", "key"]
    lines = in_terminal(headrig, *args)
    assert len(lines) == 103
    assert lines[-1].startswith("150 more rows")
    piped = headrig.run(*args, "--to", "table").stdout.decode().splitlines()
    assert [line.split() for line in piped] == [["key", "count"]] + [[f"{'k' * 90}{at:03}", "1"] for at in range(250)]


def test_a_trend_is_a_sparkline_a_key(headrig):
    lines = in_terminal(headrig, *daily({"up": [200, 400, None, 600, 1200], "blip": [0, 9, None, 0, 0]}))
    assert [line.split(maxsplit=2) for line in lines[2:4]] == [["up", "2,400", "▂▃ ▄▇"], ["blip", "9", "▁▇ ▁▁"]]
    assert "2024-03-01 to 2024-03-05" in lines[4]


def test_a_trend_without_keys_lists_its_periods(headrig):
    rows = [(f"2024-03-0{day}T12:00:00Z", 1) for day in (1, 1, 3)]
    lines = in_terminal(headrig, "trend", write_csv("time,n", rows), *DAILY)
    listed = [line.rstrip("█ ").split(maxsplit=1) for line in lines[2:5]]
    assert listed == [["2024-03-01", "2"], ["2024-03-02", "no input"], ["2024-03-03", "1"]]


def test_sessions_in_a_terminal_end_with_their_summary(headrig):
    rows = [(f"user{at}", f"2024-03-01T10:0{minute}:00Z") for at in range(30) for minute in (0, 3)]
    lines = in_terminal(headrig, "sessions", write_csv("key,time", rows), "--by", "key", "--time", "time", columns=90)
    assert lines[2].split()[-1] == "2"
    assert ["30", "60", "2", "3", "min"] in [line.split() for line in lines]
    assert lines[-1].startswith("2 min to 5 min")


def test_columns_that_do_not_fit_are_named(headrig):
    lines = in_terminal(headrig, "head", write_csv("first,second,third", [(10**15, 10**15, 10**15)]), columns=40)
    assert lines[2].split() == [str(10**15)] * 2
    assert lines[3].endswith("third")
