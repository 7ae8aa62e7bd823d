"""HTML for a notebook's cell. Text from a log is escaped, or stays inside a sandboxed frame."""

from collections.abc import Iterable
from html import escape
from itertools import islice
from typing import Any

SHOWN_ROWS = 20
_LONGEST_CELL = 200


def frame(page: str) -> str:
    """The page runs its own scripts, but has no way to the notebook's."""
    style = "width: 100%; height: 640px; border: 0"
    return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{escape(page)}"></iframe>'


def _cell(tag: str, value: object) -> str:
    text = "" if value is None else str(value)
    return f"<{tag}>{escape(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + '…')}</{tag}>"


def table(names: Iterable[str], records: Iterable[dict[str, Any]], total: int | None) -> str:
    """The first rows. `total` is None where the others have not been read."""
    rows = ["".join(_cell("td", value) for value in record.values()) for record in islice(records, SHOWN_ROWS + 1)]
    rest = "" if total is None else f" of {total:,}"
    caption = f"<p>The first {SHOWN_ROWS} rows{rest}</p>" if len(rows) > SHOWN_ROWS else ""
    head = "".join(_cell("th", name) for name in names)
    body = "".join(f"<tr>{row}</tr>" for row in rows[:SHOWN_ROWS])
    # The classes keep MathJax from taking `$` in a value for a formula.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{caption}"
