"""Dask Bag with a faster reader of JSON Lines: write `import headrig.bag as db` for `import dask.bag as db`.

>>> import json
>>> import headrig.bag as db
>>> events = db.read_text("launches.jsonl").map(json.loads)
>>> events.pluck("spec").frequencies(sort=True).take(1)
(('oak/saws/main', 3),)

`read_text` returns a subclass of Dask's `Bag`. It recognises `map(json.loads)`, and then `pluck`, `frequencies`,
`count`, `distinct` and `to_dataframe`. Everything else here is Dask's own.
"""

try:
    import dask.bag  # noqa: F401
except ImportError as error:
    raise ImportError("headrig.bag needs Dask: install headrig with its extra, as headrig[dask]") from error

from dask.bag import (
    Bag,
    Item,
    assert_eq,
    concat,
    from_delayed,
    from_sequence,
    from_url,
    map,
    map_partitions,
    range,
    read_avro,
    to_textfiles,
    zip,
)

from headrig.bag._bag import read_text
from headrig.bag._threads import compute

__all__ = [
    "Bag",
    "Item",
    "assert_eq",
    "compute",
    "concat",
    "from_delayed",
    "from_sequence",
    "from_url",
    "map",
    "map_partitions",
    "range",
    "read_avro",
    "read_text",
    "to_textfiles",
    "zip",
]
