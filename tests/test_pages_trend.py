"""The trend explorer."""

from pathlib import Path

import pytest
from browser import middle, pixel, settled, texts, theme_color, write_events

pytest_plugins = ["browser"]

DAYS = range(1, 31)
MISSING = 20
SERIES = {
    "Front page": lambda day: 90_000 + 9_000 * (day % 3),
    "Growing": lambda day: 400 * day,
    "Weekly show": lambda day: (3_000 if day % 7 == 6 else 1_000) + 20 * (day % 4),
    "Eclipse": lambda day: 8_000 if day == 12 else 40 + day % 2,
    "Rare": lambda day: 5 if day == 3 else 0,
}
OPTIONS = ["--by", "title", "--time", "time", "--sum", "views", "--every", "1d"]


@pytest.fixture
def june(headrig) -> list[str]:
    """The arguments for a month in which one day has no input at all."""
    rows = [
        {"title": title, "time": f"2013-06-{day:02}T12:00:00Z", "views": views(day)}
        for day in DAYS
        for title, views in SERIES.items()
        if day != MISSING and views(day)
    ]
    return ["trend", write_events("views.jsonl", rows), *OPTIONS]


def row(page, title):
    return page.locator("#list .row", has_text=title)


def drawn(page) -> list[str]:
    return texts(page, "#legend .label")


def x_of(page, day: int) -> float:
    plot = page.locator(".u-over").bounding_box()
    return plot["x"] + plot["width"] * (day - 0.5) / len(DAYS)


def hover(page, day: int):
    page.mouse.move(x_of(page, day), middle(page, ".u-over")[1])
    return settled(page)


def is_on_line(page, x: float, y: float) -> bool:
    color = pytest.approx(theme_color(page, "series-0"), abs=60)
    return any(pixel(page, "#chart canvas", x, y + off) == color for off in range(-2, 3))


def height_of(page, day: int) -> float:
    """How far above the bottom of the plot the one drawn line passes, after checking that it is painted there."""
    x, y = middle(hover(page, day), ".u-cursor-pt")
    assert is_on_line(page, x, y)
    plot = page.locator(".u-over").bounding_box()
    return plot["y"] + plot["height"] - y


def test_the_list_and_the_values_on_hover_are_those_of_the_table(headrig, open_page, june):
    table, page = headrig.rows(*june), open_page(*june)
    totals = {row["title"]: f"{row['total']:,}" for row in table}
    assert list(zip(texts(page, "#list .label"), texts(page, "#list .note"), strict=True)) == list(totals.items())

    for title in ["Eclipse", "Rare"]:
        row(page, title).locator(".tick").click()
    assert drawn(page) == list(totals)
    views = {(row["title"], row["period"][:10]): row["views"] for row in table}
    for day in [1, 3, 12, 30]:
        period = hover(page, day).inner_text("#period")
        assert period == f"2013-06-{day:02}"
        assert texts(page, "#legend .value") == [f"{views.get((title, period), 0):,}" for title in totals]


def test_a_line_is_as_high_as_its_values_on_either_scale(open_page, june):
    page = open_page(*june)
    row(page, "Growing").click()
    assert drawn(page) == ["Growing"]
    low, half, high = (height_of(page, day) for day in (3, 9, 27))
    assert [3 * low, high / 3] == pytest.approx([half, half], abs=4)
    page.check("#log")
    low, half, high = (height_of(page, day) for day in (3, 9, 27))
    assert half - low == pytest.approx(high - half, abs=3)
    assert half - low > 50


def test_a_day_without_input_is_a_gap_and_a_day_without_events_is_zero(open_page, june):
    page = open_page(*june, fragment="#key=Rare")
    assert height_of(page, MISSING - 2) == pytest.approx(0, abs=1.5)
    assert texts(page, "#legend .value") == ["0"]
    assert page.is_visible("#gaps")
    assert texts(hover(page, MISSING), "#legend .value") == ["no input"]

    row(page, "Growing").click()
    plot = page.locator(".u-over").bounding_box()
    between = plot["y"] + plot["height"] - (height_of(page, MISSING - 2) + height_of(page, MISSING + 2)) / 2
    assert not is_on_line(page, x_of(page, MISSING), between)
    assert row(page, "Growing").locator("path").last.get_attribute("d").count("M") == 2


def test_sorting_brings_up_the_leap_and_the_weekly_show(open_page, june):
    page = open_page(*june)
    page.select_option("#sort", "jump")
    assert texts(page, "#list .label")[0] == "Eclipse"
    assert texts(page, "#list .note")[0].endswith("+7,959 on 2013-06-12")
    page.select_option("#sort", "weekly")
    assert texts(page, "#list .label")[0] == "Weekly show"
    assert "Thursdays" in texts(page, "#list .note")[0]


def test_the_address_keeps_the_view(open_page, june):
    page = open_page(*june)
    row(page, "Weekly show").click()
    row(page, "Eclipse").click(modifiers=["Shift"])
    page.check("#log")
    page.select_option("#sort", "jump")
    page.fill("#search", "ro")
    page.reload()
    assert drawn(settled(page)) == ["Weekly show", "Eclipse"]
    assert page.is_checked("#log")
    assert page.input_value("#sort") == "jump"
    assert sorted(texts(page, "#list .label")) == ["Front page", "Growing"]

    page.evaluate("location.hash = 'key=Rare&key=Unknown&sort=constructor'")
    assert drawn(settled(page)) == ["Rare"]
    page.get_by_label("Remove Rare").click()
    page.reload()
    assert drawn(settled(page)) == []


def test_dragging_zooms_in_on_some_periods(open_page, june):
    page = open_page(*june)
    hover(page, 10).mouse.down()
    hover(page, 14).mouse.up()
    assert hover(settled(page), 1).inner_text("#period") in ("2013-06-10", "2013-06-11")
    assert hover(page, 30).inner_text("#period") in ("2013-06-13", "2013-06-14")
    page.click("#whole")
    assert hover(page, 30).inner_text("#period") == "2013-06-30"


def test_the_keyboard_picks_compares_and_reads(open_page, june):
    page = open_page(*june)
    page.focus("#search")
    for key in ["ArrowDown", "ArrowDown", "Enter", "End", "Space"]:
        page.keyboard.press(key)
    assert drawn(page) == ["Growing", "Rare"]
    page.focus("#chart")
    for key in ["Home", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    assert settled(page).inner_text("#period") == "2013-06-03"
    assert texts(page, "#legend .value") == ["1,200", "5"]


def test_periods_are_named_in_their_zone_wherever_the_reader_is(open_page):
    rows = [{"title": "a", "time": f"2024-10-27T{hour:02}:30:00Z", "views": 1 + hour} for hour in range(3)]
    args = ["trend", write_events("night.jsonl", rows), *OPTIONS[:-1], "1h", "--zone", "Europe/Berlin"]
    page = open_page(*args, timezone_id="America/Denver")
    names = []
    for _ in rows:
        page.press("#chart", "ArrowRight")
        names.append(settled(page).inner_text("#period"))
    assert page.is_hidden("#gaps")
    assert names == ["2024-10-27 02:00 +02:00", "2024-10-27 02:00 +01:00", "2024-10-27 03:00"]


def test_fifty_thousand_series_open_without_a_row_each(open_page):
    days = [f"2013-06-{day:02}T12:00:00Z" for day in range(1, 16)]
    lines = (f"page{key:05},{time},{60_000 - key}\n" for key in range(50_000) for time in days)
    Path("many.csv").write_text("title,time,views\n" + "".join(lines))
    page = open_page("trend", "many.csv", *OPTIONS)
    assert page.locator("#list .row").count() < 50
    page.press("#list", "End")
    assert texts(settled(page), "#list .label")[-1] == "page49999"
    page.fill("#search", "31415")
    page.press("#search", "Enter")
    assert drawn(page) == ["page31415"]
    assert texts(page, "#legend .value") == [f"{15 * (60_000 - 31_415):,}"]
