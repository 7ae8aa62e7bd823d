"""A small archive of launch events, on disk and on a web server, and the command to compare answers with."""

import contextlib
import json
import random
import subprocess
import sys
from collections import Counter

from servers.web import serve

SPECS = {"oak/saws/main": "GitHub", "ash/planes/main": "GitHub", "elm%2Fkilns/main": "GitLab", "fir/1234": "Gist"}


def write_archive(folder, days=4, events=300):
    """Writes a file a day and `index.jsonl`, and returns the events."""
    rng, written, names = random.Random(7), [], []
    for day in range(1, days + 1):
        specs = rng.choices(list(SPECS), weights=[8, 4, 2, 1], k=events)
        rows = [
            {
                "timestamp": f"2024-03-{day:02}T{rng.randrange(24):02}:{rng.randrange(60):02}:00+00:00",
                "version": 4,
                "provider": SPECS[spec],
                "spec": spec,
                "status": rng.choice(["success"] * 9 + ["failure"]),
            }
            for spec in specs
        ]
        names.append(f"events-2024-03-{day:02}.jsonl")
        write_lines(folder / names[-1], rows)
        written += rows
    write_lines(folder / "index.jsonl", [{"name": name} for name in names])
    return written


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def top_specs(events):
    return Counter(event["spec"] for event in events).most_common()


@contextlib.contextmanager
def served(folder):
    """Yields the folder's address, and a growing count of the requests for each name."""
    requests = Counter()

    def get(request):
        path = folder / request.path.lstrip("/")
        requests[path.name] += 1
        if path.is_file():
            request.send_file(path.read_bytes(), ranges=False)
        else:
            request.reply(status=404)

    with serve(get) as address:
        yield address + "/", requests


def command(*arguments, check=True):
    run = [sys.executable, "-m", "headrig", *map(str, arguments)]
    return subprocess.run(run, capture_output=True, text=True, check=check)
