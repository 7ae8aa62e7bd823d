#!/usr/bin/env python3
"""Writes the sample logs beside this script. They are seeded, and every event in them is made up."""

import bz2
import gzip
import io
import json
import random
import sys
import tarfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

SYLLABLES = [c + v + e for c in "bdfgklmnprstvz" for v in "aeiou" for e in ("", "n", "r", "l")]
TOPICS = ["demo", "tutorial", "notebooks", "course", "examples", "workshop", "paper", "lab"]
# Latitude and longitude of large cities, so that the map looks inhabited.
PLACES = [
    (40.71, -74.01), (35.68, 139.69), (51.51, -0.13), (-23.55, -46.63), (34.05, -118.24), (-6.21, 106.85),
    (52.37, 4.90), (41.88, -87.63), (19.43, -99.13), (-33.87, 151.21), (28.61, 77.21), (6.52, 3.38),
    (55.76, 37.62), (-33.92, 18.42), (37.57, 126.98), (40.42, -3.70), (-34.60, -58.38), (49.28, -123.12),
]  # fmt: skip
# Requests that outrank articles in real page counts, in the spellings that clients send.
NOT_ARTICLES = [
    "Main_Page", "Special:Search", "-", "Special%3ARandom", "index.html", "File:Saw_blade.jpg", "Main%20Page",
    "special:export", "Wikipedia:About", "404_error/", "User_talk%3aLumo", "Category:Sawmills", "Favicon.ico",
    "User%20talk:Lumo", ":Template:Infobox", "Portal_:_Wood", "HELP:Contents", "Special%253ASearch", "Kerf%FF",
    "Kerf%23History", "Logo.PNG", "WP:ABC", "Draft:Kerf", "Module_talk:Kerf", "kerf",
]  # fmt: skip
# Articles that a careless filter would drop, or a careless key would split.
AWKWARD_ARTICLES = [
    "Kerf:_The_Movie", "Kerf%3A_The_Movie", "Kerf:%20The%20Movie", "Talk_radio", "Special_relativity", "C++",
    "C%2B%2B", "Node.js", "3:10_to_Lumo", "100%25_Oak", "Main_Page_(film)", "X-File:_Lumo",
]  # fmt: skip


def word(rng: random.Random) -> str:
    return "".join(rng.choices(SYLLABLES, k=rng.randint(2, 3)))


def popular[T](rng: random.Random, items: Sequence[T]) -> T:
    """The item of rank r, with probability near 1/r."""
    return items[int((len(items) + 1) ** rng.random()) - 1]


def moments(rng: random.Random, day: datetime, count: int, peak_hour: float = 14) -> list[datetime]:
    """Sorted whole seconds of one day, most of them near its busiest hour."""
    return sorted(day + timedelta(seconds=int(rng.gauss(peak_hour, 5) % 24 * 3600)) for _ in range(count))


def write(path: Path, lines: Iterable[str]) -> None:
    data = "".join(line + "\n" for line in lines).encode()
    if path.suffix == ".gz":
        data = gzip.compress(data, mtime=0)
    elif path.suffix == ".bz2":
        data = bz2.compress(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def pack(path: Path, members: dict[str, bytes]) -> None:
    with gzip.GzipFile(path, "wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def launches(folder: Path, rng: random.Random) -> None:
    """A notebook service's launch events: a file a day, and an index that names them."""
    providers = rng.choices(["GitHub", "Gist", "GitLab"], [90, 5, 5], k=120)
    repositories = [
        {"provider": provider, "spec": f"{word(rng)}/{word(rng)}-{rng.choice(TOPICS)}/main", "ref": ref}
        for provider, ref in zip(providers, (rng.randbytes(20).hex() for _ in providers), strict=True)
    ]
    index = []
    for number in range(7):
        day = datetime(2024, 6, 3 + number, tzinfo=UTC)
        events = [
            {"timestamp": at.replace(second=0).isoformat(), "schema": "notebooks.example/launch", "version": 4}
            | popular(rng, repositories)
            | {"status": "success" if rng.random() < 0.96 else "failure"}
            | {"origin": f"{popular(rng, ['west', 'east', 'north'])}.notebooks.example"}
            for at in moments(rng, day, rng.randint(800, 1000) if day.weekday() < 5 else rng.randint(400, 500))
        ]
        name = f"events-{day:%Y-%m-%d}.jsonl.gz"
        write(folder / "launches" / name, map(json.dumps, events))
        index.append({"name": name, "date": f"{day:%Y-%m-%d}", "count": len(events)})
    write(folder / "launches" / "index.jsonl", map(json.dumps, index))


def pagecounts(folder: Path, rng: random.Random) -> None:
    """A wiki's page views: `project title views bytes`, with the hour in the file's name. A few pages make news."""
    titles = [rng.choice(["", "", "", "", "Talk:", "%C3%89"]) + f"{word(rng).title()}_{word(rng)}" for _ in range(250)]
    pages = [(rng.choice(["en", "en", "en", "de", "fr", "ja"]), title) for title in titles]
    news = {page: rng.randint(3, 12) for page in rng.sample(pages[:40], 6)}
    for day in range(1, 15):
        lines = []
        for rank, page in enumerate(pages):
            surge = 12 * 0.5 ** (day - news[page]) if day >= news.get(page, 99) else 0
            views = int(3000 / (rank + 3) ** 1.3 * (rng.lognormvariate(0, 0.3) + surge))
            if views:
                lines.append(f"{page[0]} {page[1]} {views} {views * (5000 + rank * 97)}")
        for titles, most in ((NOT_ARTICLES, 9000), (AWKWARD_ARTICLES, 400)):
            for rank, title in enumerate(titles, 1):
                views = int(most / rank * rng.uniform(0.8, 1.2))
                lines.append(f"en {title} {views} {views * 7000}")
        write(folder / "pagecounts" / f"pagecounts-202406{day:02}-120000.gz", sorted(lines))


def shop(folder: Path, rng: random.Random) -> None:
    """A shop's clicks and buys, in two files that share a session id. An archive has them again, without headers."""
    items = [(214_500_000 + 7 * at, rng.choice("01235S"), rng.randint(199, 19_999)) for at in range(150)]
    clicks, buys = [], []
    for session, at in enumerate(moments(rng, datetime(2024, 4, 1, tzinfo=UTC), 400), 1):
        for _ in range(1 + int(rng.expovariate(0.35))):
            at += timedelta(milliseconds=rng.randint(2_000, 240_000))
            item, category, price = popular(rng, items)
            clicks.append((at, session, f"{item},{category}"))
            if rng.random() < 0.07:
                buys.append(
                    (at + timedelta(seconds=rng.randint(60, 400)), session, f"{item},{price},{rng.randint(1, 3)}")
                )
    members = {}
    for name, columns, rows in (("clicks", "category", clicks), ("buys", "price,quantity", buys)):
        lines = [f"{session},{at:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + f"Z,{rest}" for at, session, rest in sorted(rows)]
        write(folder / "shop" / f"{name}.csv", [f"session_id,time,item_id,{columns}", *lines])
        members[f"{name}.dat"] = "".join(line + "\n" for line in lines).encode()
    pack(folder / "shop.tar.gz", members)


def tweets(folder: Path, rng: random.Random) -> None:
    """A day of a recorded stream. Some users give a point as their location, and some lines are deletion notices."""
    vocabulary = [word(rng) for _ in range(200)] + ["café", "東京", "😀"]
    day = datetime(2024, 5, 14, tzinfo=UTC)
    timed: list[tuple[datetime, dict[str, object]]] = []
    for user_id in range(1000, 1700):
        lat, lon = popular(rng, PLACES)
        point = f"{rng.gauss(lat, 1.2):.6f},{rng.gauss(lon, 1.2):.6f}"
        location = rng.choice([f"iPhone: {point}", f"ÜT: {point}", point, word(rng).title(), None])
        user = {"id": user_id, "screen_name": word(rng), "location": location}
        for at in moments(rng, day, rng.randint(1, 5), peak_hour=18 - lon / 15):
            tweet_id = 2**60 + int((at - day).total_seconds()) * 10_000 + user_id
            text = " ".join(popular(rng, vocabulary) for _ in range(rng.randint(2, 8)))
            tweet = {"created_at": f"{at:%a %b %d %H:%M:%S +0000 %Y}", "id": tweet_id, "text": text, "user": user}
            notice: dict[str, object] = {"delete": {"status": {"id": tweet_id, "user_id": user_id}}}
            timed.append((at, notice if rng.random() < 0.04 else tweet))
    timed.sort(key=lambda pair: pair[0])
    write(folder / "tweets.json.bz2", (json.dumps(record, separators=(",", ":")) for _, record in timed))


def access_log(folder: Path, rng: random.Random) -> None:
    """A web server's combined log. The addresses are those set aside for documentation."""
    paths = ["/", "/docs/", "/style.css", "/search?q=saw", *(f"/blog/{word(rng)}" for _ in range(25))]
    agents = ["Mozilla/5.0 (X11; Linux x86_64)", "Mozilla/5.0 (Macintosh)", "ExampleBot/1.0"]
    hits = []
    for at in moments(rng, datetime(2024, 3, 5, tzinfo=UTC), 130):
        client = f"{rng.choice(['192.0.2', '198.51.100'])}.{rng.randint(1, 30)}"
        agent, referer = popular(rng, agents), "-"
        for _ in range(1 + int(rng.expovariate(0.4))):
            path, status = popular(rng, paths), rng.choices([200, 304, 404, 500], [85, 9, 5, 1])[0]
            size = "-" if status == 304 else rng.randint(300, 40_000)
            request = f'[{at:%d/%b/%Y:%H:%M:%S +0000}] "GET {path} HTTP/1.1" {status} {size}'
            hits.append((at, f'{client} - - {request} "{referer}" "{agent}"'))
            at, referer = at + timedelta(seconds=rng.randint(1, 200)), f"https://www.example.org{path}"
    write(folder / "access.log", (line for _, line in sorted(hits)))


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent
    for sample in (launches, pagecounts, shop, tweets, access_log):
        sample(folder, random.Random(sample.__name__))


if __name__ == "__main__":
    main()
