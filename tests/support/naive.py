"""Each analysis in the plainest Python, and seeded logs to try it on."""

import math
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

START = datetime(2024, 3, 1, tzinfo=UTC)
# No answer may depend on these.
SETTINGS = {
    "one-thread": ["--threads", "1"],
    "five-threads": ["--threads", "5"],
    "tiny-memory": ["--threads", "3", "--memory", "64K"],
}


def log(seed: int, count: int = 30_000) -> list[dict]:
    """Shuffled events with one huge key, keys of many lengths, many ties in time, and some missing values."""
    rng = random.Random(seed)
    keys = [rng.choice(["", "é", "a long prefix that many keys share/"]) + f"u{at}" for at in range(count // 15)]

    def mostly(value):
        return value if rng.random() < 0.98 else None

    return [
        {
            "key": mostly("huge" if rng.random() < 0.3 else rng.choice(keys)),
            "group": rng.randrange(3),
            "time": mostly((START + timedelta(minutes=10 * rng.randrange(700))).isoformat()),
            "value": mostly(rng.randint(-3, 9)),
            "serial": serial,
        }
        for serial in range(count)
    ]


def key_order(key: tuple) -> list:
    """Missing keys come last."""
    return [(part is None, part) for part in key]


def grouped(rows, keys) -> dict[tuple, list]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def count(rows, keys, summed, distinct) -> list[dict]:
    answer = []
    for key, group in sorted(grouped(rows, keys).items(), key=lambda item: (-len(item[1]), key_order(item[0]))):
        terms = [row[summed] for row in group if row[summed] is not None]
        measures = {"count": len(group), summed: sum(terms) if terms else None}
        measures[f"distinct_{distinct}"] = len({row[distinct] for row in group} - {None})
        answer.append(dict(zip(keys, key, strict=True)) | measures)
    return answer


def floor(time: str, length: timedelta) -> datetime:
    return START + (datetime.fromisoformat(time) - START) // length * length


def trend(rows, keys, length, summed=None, min_total=-math.inf, top=None) -> list[tuple]:
    """Rows of keys, period, sum and total."""
    usable = (row for row in rows if row["time"] and (summed is None or row[summed] is not None))
    series = {}
    for key, group in grouped(usable, keys).items():
        series[key] = Counter()
        for row in group:
            series[key][floor(row["time"], length)] += row[summed] if summed else 1
    kept = [key for key in series if series[key].total() >= min_total]
    kept.sort(key=lambda key: (-series[key].total(), key_order(key)))
    return [(*key, *point, series[key].total()) for key in kept[:top] for point in sorted(series[key].items())]


def sessions(inputs: dict[str, list], keys, gap=timedelta.max, max_length=timedelta.max) -> list[tuple]:
    """Sorted rows of keys, start, end, and each input's list of serials."""
    usable = [
        row | {"input": name, "time": datetime.fromisoformat(row["time"])}
        for name, rows in inputs.items()
        for row in rows
        if row["time"] and all(row[key] is not None for key in keys)
    ]
    answer = []
    for key, group in grouped(usable, keys).items():
        visits = []
        for row in sorted(group, key=lambda row: row["time"]):
            at = row["time"]
            if not visits or at - visits[-1][-1]["time"] > gap or at - visits[-1][0]["time"] > max_length:
                visits.append([])
            visits[-1].append(row)
        for visit in visits:
            lists = [[row["serial"] for row in visit if row["input"] == name] for name in inputs]
            answer.append((*key, visit[0]["time"], visit[-1]["time"], *lists))
    return sorted(answer)


def tile(lat: float, lon: float, zoom: int) -> tuple[int, int]:
    side = 2**zoom
    x = (lon + 180) / 360 * side
    y = (1 - math.asinh(math.tan(math.radians(lat))) / math.pi) / 2 * side
    return min(max(math.floor(x), 0), side - 1), min(max(math.floor(y), 0), side - 1)


def degrees(x: float, y: float, zoom: int) -> tuple[float, float]:
    """The latitude and longitude at a place among the tiles."""
    return math.degrees(math.atan(math.sinh(math.pi * (1 - 2 * y / 2**zoom)))), x / 2**zoom * 360 - 180
