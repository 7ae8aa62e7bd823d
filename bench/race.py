"""Times one job in headrig and in its peers, with no more runs than it takes to find and time the fastest peer."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from math import inf
from pathlib import Path

import inside
from inside import JOBS
from measure import Fault, Run, Stopped, ask, clear, preload, run_process, run_python, size, typical

CLOSE = 1.3  # a peer within this factor of the best one is run again
LEAST_LIMIT = 1.0  # seconds; a shorter run is too uneven to be judged before its end
CHEAP_MIB = 4  # a larger answer is read only from headrig, and from a peer that leads

Clock = Callable[[Run], float]


def after_import(run: Run) -> float:
    return run.seconds


def with_import(run: Run) -> float:
    return run.imports + run.seconds


@dataclass(frozen=True)
class Result:
    run: Run  # of a stopped peer, only the seconds that it was given
    written: float = 0  # MiB
    answer: str = ""  # its digest, if it was read
    is_stopped: bool = False


def fastest(results: dict[str, Result], clock: Clock = after_import) -> tuple[str, float]:
    """The name and the seconds of the fastest tool that came to an end."""
    times = {tool: clock(result.run) for tool, result in results.items() if not result.is_stopped}
    return min(times.items(), key=lambda pair: pair[1], default=("", inf))


@dataclass(frozen=True)
class Race:
    ways: dict[str, str]  # `command` with the binary, `python` with an interpreter that has the package
    runs: int
    saved: Path | None = None  # the folder that keeps the peers' last results; without it, there are no peers
    stop_at: float = inf  # times the best peer so far
    is_alone: bool = False  # whether to take the peers' results from `saved`
    clocks: tuple[Clock, ...] = (after_import,)
    sent: list[int] = field(default_factory=list)  # the web server's replies

    def hold(self, name: str) -> tuple[dict[str, Result], dict[str, Result]]:
        """The results of headrig's ways and of the peers, whose answers agree."""
        preload(JOBS[name].inputs)
        record = self.saved and self.saved / f"{name}.json"
        ours = {way: self.first(name, way) for way in self.ways}
        peers = {} if not record else load(record) if self.is_alone else self.heat(name)
        results = ours | peers
        answers = {tool: result.answer for tool, result in results.items() if result.answer}
        if len(set(answers.values())) > 1:
            raise Fault(f"the answers differ: {answers}")

        runs = {tool: [results[tool].run] for tool in [*ours, *([] if self.is_alone else self.close(peers))]}
        for _ in range(self.runs - 1):
            for tool in runs:
                # Whatever runs just after another tool finds colder caches and memory, by up to half of a short job.
                self.once(name, tool)
                runs[tool].append(self.once(name, tool))
        results |= {tool: replace(results[tool], run=typical(each)) for tool, each in runs.items()}
        ours, peers = ({tool: results[tool] for tool in side} for side in (ours, peers))
        if record and not self.is_alone:
            save(record, peers)
        return ours, peers

    def heat(self, name: str) -> dict[str, Result]:
        """Runs each peer once."""
        peers: dict[str, Result] = {}
        for peer in JOBS[name].peers:
            best = fastest(peers)[1]
            limit = max(self.stop_at * best, LEAST_LIMIT)
            try:
                peers[peer] = self.first(name, peer, best, limit)
            except Stopped:
                print(f"{name:13} {peer:25} stopped at {limit:.2f} s", file=sys.stderr)
                peers[peer] = Result(Run(limit), is_stopped=True)
        return peers

    def close(self, peers: dict[str, Result]) -> list[str]:
        return [
            peer
            for peer, result in peers.items()
            if not result.is_stopped
            and any(clock(result.run) <= CLOSE * fastest(peers, clock)[1] for clock in self.clocks)
        ]

    def first(self, name: str, tool: str, best: float = inf, limit: float = inf) -> Result:
        job = JOBS[name]
        run = self.once(name, tool, limit)
        written = size(job.out) / 2**20
        is_read = written < CHEAP_MIB or run.seconds < best
        return Result(typical([run]), written, str(ask(job.out, job.digest)) if is_read else "")

    def once(self, name: str, tool: str, limit: float = inf) -> Run:
        job = JOBS[name]
        clear(job.out)
        self.sent.clear()
        try:
            if tool == "command":
                run = run_process([self.ways[tool], *job.headrig, "-o", job.out])
            else:
                python = self.ways.get(tool, sys.executable)
                run = run_python([python, inside.__file__, name, tool, str(limit if limit < inf else 0)])
        except Fault as fault:
            raise type(fault)(f"{tool}: {fault}") from fault
        fetched = f" {sum(self.sent) / 2**20:.0f} MiB fetched in {len(self.sent)} requests" if self.sent else ""
        print(f"{name:13} {tool:25} {run.seconds:7.3f} s {run.mib:6.0f} MiB{fetched}", file=sys.stderr)
        return run


def save(path: Path, peers: dict[str, Result]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({peer: asdict(result) for peer, result in peers.items()}))


def load(path: Path) -> dict[str, Result]:
    saved = json.loads(path.read_text()) if path.exists() else {}
    return {peer: Result(**result | {"run": Run(**result["run"])}) for peer, result in saved.items()}
