"""A verb, its inputs and their options, and the one job that they make."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from headrig import _native
from headrig._errors import UsageError
from headrig._options import JOB_WIDE, RUNNING, arguments, merge


class Files:
    """An input's files. Temporary ones are removed with this object, or at the latest when Python exits."""

    def __init__(self, native: _native.Input) -> None:
        self.native = native
        weakref.finalize(self, native.close)


@dataclass(frozen=True)
class Input:
    files: Files
    options: Mapping[str, Any]

    def with_options(self, options: Mapping[str, Any]) -> Input:
        return Input(self.files, merge(self.options, options))


@dataclass(frozen=True)
class Question:
    verb: str
    own: Mapping[str, object]
    inputs: Mapping[str | None, Input]
    shared: Mapping[str, Any] = field(default_factory=dict)
    """Options for all the inputs, those that a query names by path included."""

    def __str__(self) -> str:
        return " ".join([self.verb, *self.made_with()])

    def job(self) -> _native.Job:
        own = ["--", str(self.own["query"])] if self.verb == "sql" else arguments(self.own)
        inputs = {name: each.with_options(self.shared) for name, each in self.inputs.items()}
        shared = merge({}, self.shared) | _job_wide([each.options for each in inputs.values()])
        natives = [(name, each.files.native, arguments(each.options)) for name, each in inputs.items()]
        return _native.Job(self.verb, own, arguments(shared), natives)

    def made_with(self) -> list[str]:
        """The options that shape the answer, for a page to show. Local paths and machine settings stay private."""
        shown = arguments(self.own)
        for options in (self.shared, *(each.options for each in self.inputs.values())):
            public = {name: value for name, value in options.items() if name not in ("bad_lines", *RUNNING)}
            shown += arguments(public | ({"skip_bad": True} if options.get("bad_lines") else {}))
        return [option.replace("=", " ", 1) for option in dict.fromkeys(shown)]

    def has_picture(self) -> bool:
        """A count without keys is one row, and says no more as a chart."""
        return self.verb in ("trend", "sessions", "heatmap") or (self.verb == "count" and self.own["by"] is not None)

    def limited(self, rows: int) -> Question | None:
        """The question for just the first rows, if those can be had without reading on."""
        if self.verb != "convert":
            return None
        # A glance must not replace the bad lines that a full run has saved.
        inputs = {name: _skipping_unsaved(each) for name, each in self.inputs.items()}
        return replace(self, verb="head", own={**self.own, "rows": rows}, inputs=inputs)


def _skipping_unsaved(each: Input) -> Input:
    options = dict(each.options)
    return Input(each.files, options | {"skip_bad": True}) if options.pop("bad_lines", None) else each


def _job_wide(inputs: list[Mapping[str, Any]]) -> dict[str, Any]:
    """No input is read in another's zone, or has its bad lines saved in another's file, without a word."""
    found = {}
    for name in JOB_WIDE:
        values = [options.get(name, "UTC" if name == "zone" else None) for options in inputs]
        values = [value for value in values if value is not None]
        if name not in RUNNING and len(set(map(str, values))) > 1:
            raise UsageError(f"the inputs differ in {name}=, of which a job has one\nhint: pass {name}= to the verb")
        if values:
            found[name] = values[0]
    return found
