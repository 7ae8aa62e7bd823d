"""Chooses threads for the graphs that run without the GIL, where Dask's default would start processes.

The choice is made in `compute` and `persist`, not in `__dask_scheduler__`: `dask.compute` refuses to compute
collections together if they differ in that.
"""

from typing import Any

import dask
from dask.bag import Bag, Item
from dask.base import DaskMethodsMixin, get_scheduler, unpack_collections
from dask.highlevelgraph import HighLevelGraph

PREFIX = "headrig-"
"""Starts the name of each layer that runs none of the user's code."""
REDUCED = f"{PREFIX}merge"
"""Starts the name of a layer that joins all partitions into one."""


def _suits_threads(collection: Any) -> bool:
    """What follows a reduction, such as a sort, has one partition, and would gain nothing from processes either."""
    graph = collection.__dask_graph__() if isinstance(collection, Bag | Item) else None
    if not isinstance(graph, HighLevelGraph):
        return False

    def suits(name: str) -> bool:
        return name.startswith((PREFIX, "take-")) or is_reduced(name)

    def is_reduced(name: str) -> bool:
        inputs = graph.dependencies[name]
        return name.startswith(REDUCED) or (len(inputs) == 1 and all(map(is_reduced, inputs)))

    return all(map(suits, graph.layers))


def with_scheduler(collections: list[Any], options: dict[str, Any]) -> dict[str, Any]:
    """A scheduler or pool that the user has chosen in any way, a cluster included, is left alone."""
    is_chosen = options.get("scheduler") or options.get("pool") or dask.config.get("pool", None)
    if is_chosen or not all(map(_suits_threads, collections)) or get_scheduler():
        return options
    return options | {"scheduler": "threads"}


def compute(*args: Any, **options: Any) -> Any:
    """`dask.compute`, on threads if they suit every collection."""
    collections, _ = unpack_collections(*args, traverse=options.get("traverse", True))
    return dask.compute(*args, **with_scheduler(collections, options))


class ChoosesThreads(DaskMethodsMixin):
    __slots__ = ()

    def compute(self, **options: Any) -> Any:
        return super().compute(**with_scheduler([self], options))

    def persist(self, **options: Any) -> Any:
        return super().persist(**with_scheduler([self], options))
