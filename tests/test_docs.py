"""The commands that the README and the SQL page show run as they stand, on the shipped samples."""

import re
import shlex
from pathlib import Path

import pytest
from support.files import SAMPLES

ROOT = SAMPLES.parent
SHOWN = re.compile(r"^(?:headrig|cargo run --release --) (.*samples/.*)$", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("command", [command for page in PAGES for command in SHOWN.findall(page.read_text())])
def test_a_shown_command_gives_an_answer(headrig, command):
    Path("samples").symlink_to(SAMPLES)
    arguments = shlex.split(command)
    done = headrig.ok(*arguments)
    answer = Path(arguments[arguments.index("-o") + 1]).read_bytes() if "-o" in arguments else done.stdout
    assert len(answer.splitlines()) > 1
    assert b"empty" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
