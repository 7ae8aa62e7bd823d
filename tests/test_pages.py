"""What all pages promise, and the pages of counts and sessions."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from browser import PHONE, settled, texts, write_events

pytest_plugins = ["browser"]

VERBS = {
    "count": ["--by", "key"],
    "trend": ["--by", "key", "--time", "time", "--every", "1d"],
    "sessions": ["--by", "key", "--time", "time"],
    "heatmap": ["--lat", "lat", "--lon", "lon", "--zoom", "6", "--time", "time", "--every", "1d"],
}
HOSTILE = {
    "</script><script>alert(1)</script>": None,
    "<!--<script>": None,
    "\"'><img src=x onerror=alert(1)>&amp;": None,
    "שלום עולם": None,
    "\u202egnp.exe\x1b[2J": r"\u{202e}gnp.exe\x1b[2J",
}


def events(keys: list[str], name: str = "events.jsonl") -> str:
    rows = [
        {"key": key, "time": f"2024-03-{1 + at % 9:02}T10:00:00Z", "lat": 48.5 + at % 5, "lon": 2.5 + at % 7}
        for at, key in enumerate(keys)
    ]
    return write_events(name, rows)


@pytest.mark.parametrize("verb", VERBS)
def test_a_page_fits_a_phone_and_follows_its_dark_scheme(open_page, verb):
    keys = [f"{'a-long-key-' * 20}{at % 20}" for at in range(60)]
    page = open_page(verb, events(keys), *VERBS[verb], viewport=PHONE, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).map(Number)"
    assert max(page.evaluate(background)) < 50
    page.emulate_media(color_scheme="light")
    assert min(settled(page).evaluate(background)) > 240


@pytest.mark.parametrize("verb", VERBS)
def test_a_page_of_one_row_says_what_made_it(open_page, verb):
    page = open_page(verb, events(["only"], "<b>&amp;.jsonl"), *VERBS[verb])
    footer = page.inner_text("footer")
    assert "<b>&amp;.jsonl" in footer
    assert " ".join(VERBS[verb][:2]) in footer
    assert ("1 event" if verb == "heatmap" else "only") in page.inner_text("body")


@pytest.mark.parametrize("verb", VERBS)
def test_a_page_of_no_rows_says_so(open_page, verb):
    page = open_page(verb, events(["only"]), *VERBS[verb], "--where", "key = 'other'")
    expected = {"count": "0 keys", "trend": "0 keys", "sessions": "no sessions", "heatmap": "no events"}
    assert expected[verb] in page.inner_text("#summary")


@pytest.mark.parametrize("verb", ["count", "trend", "sessions"])
def test_keys_show_as_text(open_page, verb):
    page = open_page(verb, events(list(HOSTILE)), *VERBS[verb])
    shown = texts(page, "#list bdi, summary bdi")
    assert sorted(shown) == sorted(spelled or key for key, spelled in HOSTILE.items())
    assert page.locator("img").count() == 0


def test_plain_rows_have_no_page(headrig):
    headrig.refused(["convert", events(["a"]), "-o", "page.html"], "count", "trend", "heatmap")
    assert not Path("page.html").exists()


def test_too_many_keys_are_refused_with_the_option_that_narrows_them(headrig):
    Path("keys.csv").write_text("key,n\n" + "".join(f"k{at},1\n" for at in range(250_001)))
    headrig.refused(["count", "keys.csv", "--by", "key", "-o", "page.html"], "too large", "--top")
    assert not Path("page.html").exists()


def test_bars_are_the_counts_of_the_table(headrig, open_page):
    args = ["count", events(["oak"] * 1200 + ["pine"] * 300 + ["ash"] * 60), "--by", "key"]
    table, page = headrig.rows(*args), open_page(*args)
    assert texts(page, "#list .label") == [row["key"] for row in table]
    assert texts(page, "#list .figure") == [f"{row['count']:,}" for row in table]
    widths = [bar.bounding_box()["width"] for bar in page.locator("#list .fill").all()]
    assert widths == pytest.approx([widths[0] * row["count"] / 1200 for row in table], abs=1)


def test_a_sum_beyond_a_float_keeps_every_digit(open_page):
    rows = [{"key": "big", "n": 2**53}, {"key": "big", "n": 1}, {"key": "owed", "n": -(2**40)}]
    page = open_page("count", write_events("sums.jsonl", rows), "--by", "key", "--sum", "n")
    assert texts(page, "#list .figure") == ["2", f"{2**53 + 1:,}", "1", f"{-(2**40):,}"]


def test_every_count_can_be_found_by_search_or_by_scrolling(open_page):
    page = open_page("count", events([f"key{at:04}" for at in range(3000)]), "--by", "key")
    page.locator("#list").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    assert texts(settled(page), "#list .label")[-1] == "key2999"
    page.fill("#search", "KEY 1234")
    assert texts(page, "#list .label") == ["key1234"]
    assert page.inner_text("#found") == "1 of 3,000"


def test_the_summary_of_sessions_agrees_with_the_table(headrig, open_page):
    def event(session: int, minutes: int) -> dict:
        time = datetime(2024, 3, 1, tzinfo=UTC) + timedelta(hours=session, minutes=minutes)
        return {"id": session, "time": time.isoformat(), "item": f"item-{session}-{minutes}"}

    write_events("clicks.jsonl", [event(at, minute) for at in range(400) for minute in range(1 + at % 5)])
    write_events("buys.jsonl", [event(at, 8) for at in range(0, 400, 8)])
    args = ["sessions", "clicks=clicks.jsonl", "buys=buys.jsonl", "--by", "id", "--time", "time"]
    table, page = {row["id"]: row for row in headrig.rows(*args)}, open_page(*args)

    lengths = sorted(len(row["clicks"]) + len(row["buys"]) for row in table.values())
    assert texts(page, "#figures dd") == ["400", f"{sum(lengths):,}", str(lengths[199]), "2 min"]
    by_length, by_duration, by_input = (
        [row.locator("th, td").all_text_contents()[:3] for row in panel.locator("tbody tr").all()]
        for panel in page.locator("#panels table").all()
    )
    assert {int(length): int(count) for length, count, _ in by_length} == Counter(lengths)
    assert {label: int(count) for label, count, _ in by_duration if count != "0"} == {
        "under 1 s": 70,
        "1 min to 2 min": 70,
        "2 min to 5 min": 210,
        "5 min to 10 min": 50,
    }
    assert by_input == [["clicks", "400", "100%"], ["buys", "50", "12.5%"]]

    assert 5 <= page.locator("details").count() <= 10
    bought = page.locator("details", has=page.locator(".mark.later")).first
    session = table[int(bought.locator("summary .label").inner_text())]
    bought.locator("summary").press("Enter")
    expected = [f"item: {event['item']}" for event in session["clicks"] + session["buys"]]
    assert bought.locator("li > bdi").all_inner_texts() == expected
    places = [float(mark.evaluate("mark => mark.style.left")[:-1]) for mark in bought.locator(".mark").all()]
    assert places == [100 * minute / 8 for minute in [*range(len(session["clicks"])), 8]]
