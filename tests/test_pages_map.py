"""The heat map's page."""

import pytest
from browser import middle, pixel, settled, texts, theme_color, write_events

pytest_plugins = ["browser"]

PLACES = {"Madrid": (40.4, -3.7), "Biscay": (45.8, -5.6), "Munich": (48.1, 11.6)}
OPTIONS = ["--lat", "lat", "--lon", "lon", "--zoom", "8"]

# The middle and the width of each patch of one colour on the canvas of cells, from west to east.
PATCHES = """canvas => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const pixels = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
    const { left, top } = canvas.getBoundingClientRect();
    const patches = new Map();
    pixels.forEach((color, at) => {
        if (color) patches.set(color, [patches.get(color)?.[0] ?? at, at]);
    });
    return [...patches.values()].map(corners => {
        const [x, endX] = corners.map(at => at % canvas.width);
        const [y, endY] = corners.map(at => Math.floor(at / canvas.width));
        return [left + (x + endX) / 2, top + (y + endY) / 2, endX - x + 1];
    }).sort((a, b) => a[0] - b[0]);
}"""


def events(counts: dict[str, int], hour: int = 0, day: int = 1) -> list[dict]:
    time = f"2024-03-{day:02}T{hour:02}:15:00Z"
    return [
        {"lat": PLACES[name][0], "lon": PLACES[name][1], "time": time} for name in counts for _ in range(counts[name])
    ]


@pytest.fixture
def europe(headrig) -> list[str]:
    return ["heatmap", write_events("points.jsonl", events({"Biscay": 1, "Madrid": 10, "Munich": 1000})), *OPTIONS]


def patches(page) -> list[list[float]]:
    return settled(page).locator("#cells").evaluate(PATCHES)


def shades(page) -> list[tuple[int, ...]]:
    return [pixel(page, "#cells", x, y) for x, y, _ in patches(page)]


def test_cells_have_the_places_and_the_counts_of_the_table(headrig, open_page, europe):
    table, page = sorted(headrig.rows(*europe), key=lambda row: row["x"]), open_page(*europe)
    drawn = patches(page)
    (west, north, _), east = drawn[0], drawn[-1][0]
    side = (east - west) / (table[-1]["x"] - table[0]["x"])
    for cell, (x, y, width) in zip(table, drawn, strict=True):
        expected = west + side * (cell["x"] - table[0]["x"]), north + side * (cell["y"] - table[0]["y"]), side
        assert (x, y, width) == pytest.approx(expected, abs=1.5)
        page.mouse.move(x, y)
        assert page.inner_text("#tip strong").split()[0] == f"{cell['count']:,}"
    assert page.inner_text("#tip .note") == "48.5° N, 12.0° E"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_colours_are_logarithmic_and_land_is_where_it_belongs(open_page, europe, scheme):
    page = open_page(*europe, color_scheme=scheme)
    assert shades(page) == [theme_color(page, "shades", shade) for shade in (0, 21, 63)]
    assert texts(page, "#scale span") == ["1", "10", "100", "1,000"]
    under = [pixel(page, "#land", x, y) for x, y, _ in patches(page)]
    assert under == [theme_color(page, name) for name in ("sea", "land", "land")]


def test_the_wheel_zooms_on_the_pointer_and_a_drag_pans(open_page, europe):
    page = open_page(*europe)
    first = patches(page)
    x, y, width = first[0]
    page.mouse.move(x, y)
    page.mouse.wheel(0, -240)
    page.wait_for_function("width => document.getElementById('outline').offsetWidth > 1.5 * width", arg=width)
    assert patches(page)[0] == pytest.approx([x, y, 2 * width], abs=2)
    page.mouse.down()
    page.mouse.move(x + 70, y + 30)
    page.mouse.up()
    assert patches(page)[0] == pytest.approx([x + 70, y + 30, 2 * width], abs=2)
    page.click("#fit")
    assert patches(page) == first


def test_the_keyboard_zooms_pans_and_reads_the_cell_nearest_the_middle(open_page):
    page = open_page("heatmap", write_events("point.jsonl", events({"Munich": 7})), *OPTIONS)
    [(x, y, width)] = patches(page)
    assert (x, y) == pytest.approx(middle(page, "#map"), abs=2)
    page.press("#map", "+")
    page.press("#map", "ArrowRight")
    assert patches(page)[0] == pytest.approx([x - 80, y, 2 * width], abs=2)
    assert page.inner_text("#tip strong") == "7 events"


def test_a_view_across_the_date_line_is_a_close_one(open_page):
    rows = [{"lat": -17.5, "lon": 178.5}] + [{"lat": -17.5, "lon": -178.5}] * 2
    page = open_page("heatmap", write_events("fiji.jsonl", rows), *OPTIONS)
    (west, _, width), (east, _, _) = patches(page)
    assert width > 10
    assert east - west == pytest.approx(3 * width, abs=4)


def test_frames_share_one_scale_and_play_in_turn(open_page):
    rows = events({"Madrid": 1, "Munich": 10}, 0) + events({"Madrid": 1000, "Munich": 10}, 1) + events({"Biscay": 1}, 3)
    page = open_page("heatmap", write_events("hours.jsonl", rows), *OPTIONS, "--time", "time", "--every", "1h")
    low, ten, high = (theme_color(page, "shades", shade) for shade in (0, 21, 63))
    assert (page.inner_text("#period"), shades(page)) == ("2024-03-01 00:00 · 11 events", [low, ten])
    page.press("#slider", "ArrowRight")
    assert (page.inner_text("#period"), shades(page)) == ("2024-03-01 01:00 · 1,010 events", [high, ten])
    page.press("#slider", "ArrowRight")
    assert (page.inner_text("#period")[:16], shades(page)) == ("2024-03-01 02:00", [])

    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.click("#play")
    seen = []
    for _ in range(3):
        page.clock.run_for(600)
        seen.append(page.inner_text("#period")[11:16])
    assert seen == ["03:00", "00:00", "01:00"]
    page.get_by_text("Pause").click()
    page.clock.run_for(600)
    assert page.input_value("#slider") == "1"


def test_time_of_day_names_frames_by_the_clock(open_page):
    rows = events({"Madrid": 2}, 9, day=1) + events({"Madrid": 3}, 9, day=2) + events({"Munich": 1}, 10)
    args = ["heatmap", write_events("days.jsonl", rows), *OPTIONS, "--time", "time", "--every", "1h", "--time-of-day"]
    page = open_page(*args)
    labels = []
    for frame in range(int(page.get_attribute("#slider", "max")) + 1):
        page.fill("#slider", str(frame))
        labels.append(page.inner_text("#period"))
    assert {"09:00 · 5 events", "10:00 · 1 event"} <= set(labels)
