"""The example notebook, and progress, under a real Jupyter kernel."""

import time
from pathlib import Path

import headrig
import nbformat
from launch_archive import served, top_specs, write_archive
from nbclient import NotebookClient
from playwright.sync_api import expect
from servers.web import serve

pytest_plugins = ["browser"]

EXAMPLE = Path(__file__).parents[2] / "examples" / "launches.ipynb"


def test_the_example_runs(tmp_path, monkeypatch):
    launches, notebook = write_archive(tmp_path), nbformat.read(EXAMPLE, as_version=4)
    with served(tmp_path) as (base, _):
        monkeypatch.setenv("LAUNCH_ARCHIVE", base)
        NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    assert [each.text for cell in outputs.values() for each in cell if each.get("name") == "stderr"] == []
    assert outputs["rows"][-1].data["text/html"].startswith("<table")
    assert outputs["trend"][-1].data["text/html"].startswith("<iframe")
    assert "elm/kilns/main" in outputs["sql"][-1].data["text/html"]
    assert repr(top_specs(launches)[0]) in outputs["frequencies"][-1].data["text/plain"]


def test_progress_shows_and_is_cleared():
    shown = []

    class Watching(NotebookClient):
        def process_message(self, message, *rest):
            shown.extend(filter(None, [message["content"].get("data", {}).get("text/html")]))
            return super().process_message(message, *rest)

    def get(request):
        for _ in range(600):
            if not shown:
                time.sleep(0.05)
        request.send_file(b'{"a": 1}\n')

    with serve(get) as address:
        cell = nbformat.v4.new_code_cell(f"import headrig\nrows = list(headrig.read('{address}/a.jsonl'))")
        Watching(nbformat.v4.new_notebook(cells=[cell]), timeout=120).execute()
    assert shown[0].startswith("<progress")
    assert [output.data["text/html"] for output in cell.outputs] == [""]


def test_a_trend_draws_and_responds_inside_its_frame(chromium, tmp_path):
    write_archive(tmp_path)
    (tmp_path / "cell.html").write_text(headrig.read(tmp_path / "events-*").trend("provider")._repr_html_())
    page = chromium.new_page()
    page.goto((tmp_path / "cell.html").as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.get_by_role("option", name="GitHub")).to_be_visible()
    frame.locator("#search").fill("Lab")
    expect(frame.get_by_role("option", name="GitHub")).to_be_hidden()
    expect(frame.get_by_role("option", name="GitLab")).to_be_visible()
