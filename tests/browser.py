"""Opens headrig's pages in headless Chromium, and fails a test whose page logs an error or asks for anything.

Test modules both import this and load it as a plugin, hence: PYTEST_DONT_REWRITE
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import Page, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the tests of pages need chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium, headrig):
    """Runs headrig with `-o page.html` and opens the page. Keywords are those of a Playwright context."""
    contexts, complaints = [], []

    def open_(*args: str, fragment: str = "", **options) -> Page:
        done = headrig.run(*args, "-o", "page.html")
        assert done.returncode == 0, done.stderr.decode()
        address = Path("page.html").resolve().as_uri()
        contexts.append(chromium.new_context(**{"viewport": DESKTOP, "offline": True, **options}))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(address) or complaints.append(request.url))
        page.goto(address + fragment)
        return settled(page)

    yield open_
    for context in contexts:
        context.close()
    assert not complaints, complaints


def settled(page: Page) -> Page:
    """Waits until whatever was asked for has been drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page


def texts(page: Page, selector: str) -> list[str]:
    return page.locator(selector).all_text_contents()


def pixel(page: Page, canvas: str, x: float, y: float) -> tuple[int, ...]:
    """The red, green, blue and alpha that a canvas has at a point of the window."""
    script = """(canvas, [x, y]) => {
        const { left, top } = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(canvas, -Math.floor(x - left), -Math.floor(y - top));
        return [...copy.getImageData(0, 0, 1, 1).data];
    }"""
    return tuple(page.locator(canvas).evaluate(script, [x, y]))


def theme_color(page: Page, name: str, index: int = 0) -> tuple[int, ...]:
    """One of the page's colours, as `pixel` would find it."""
    value = page.evaluate("name => getComputedStyle(document.body).getPropertyValue(name)", f"--{name}")
    return (*bytes.fromhex(value.split(",")[index].removeprefix("#")), 255)


def middle(page: Page, selector: str) -> tuple[float, float]:
    box = page.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def write_events(name: str, events) -> str:
    Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return name
