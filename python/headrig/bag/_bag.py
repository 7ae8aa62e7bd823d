"""The bags that know what their partitions hold, and so can run a stretch of a pipeline as one task.

Such a bag is also an ordinary one, with a graph that gives its elements. A method that it does not recognise builds
on that graph. A method that it does builds on the text instead.
"""

import codecs
import inspect
import json
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import dask.bag
from dask.bag import Bag, Item
from dask.bag.core import no_default, reify
from dask.base import tokenize
from dask.bytes import read_bytes
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import parse_bytes
from fsspec.core import open_files

from headrig.bag import _partition
from headrig.bag._partition import Block, Files, Plucks
from headrig.bag._threads import PREFIX, REDUCED, ChoosesThreads


class FastItem(ChoosesThreads, Item):
    pass


class FastBag(ChoosesThreads, Bag):
    """A `dask.bag.Bag` that may know where its elements come from. Dask's own methods make ones that do not."""

    _text: Bag | None = None
    """Has a `Files` or `Block` for each partition."""
    _plucks: Plucks | None = None
    """What has followed `map(json.loads)`. None while the elements are still lines."""

    def map(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if func is json.loads and not args and not kwargs and self._text is not None and self._plucks is None:
            return _elements(self._text, Plucks())
        return super().map(func, *args, **kwargs)

    def pluck(self, key: Any, default: Any = no_default) -> Any:
        plucks = self._plucks
        is_plain = default is no_default or default is None or type(default) in (bool, int) or _is_plain_text(default)
        if self._text is None or plucks is None or plucks.default is not None or not (is_plain and _is_plain_text(key)):
            return super().pluck(key, default)
        return _elements(
            self._text, Plucks((*plucks.keys, key), None if default is no_default else json.dumps(default))
        )

    def count(self, split_every: Any = None) -> Any:
        if self._text is None or self._plucks is None:
            return super().count(split_every)
        counts = _each(self._text, _partition.count, self._plucks)
        return counts.reduction(sum, sum, split_every, name=REDUCED)

    def frequencies(self, split_every: Any = None, sort: bool = False) -> Any:
        if self._text is None or self._plucks is None:
            return super().frequencies(split_every, sort)
        counts = _merged(_each(self._text, _partition.frequencies, self._plucks), split_every)
        pairs = counts.map_partitions(_partition.items)
        return pairs.map_partitions(sorted, key=itemgetter(1), reverse=True) if sort else pairs

    def distinct(self, key: Any = None) -> Any:
        if self._text is None or self._plucks is None or key is not None:
            return super().distinct(key)
        return _merged(_each(self._text, _partition.distinct, self._plucks), None).map_partitions(_partition.keys)

    def to_dataframe(self, meta: Any = None, columns: Any = None, optimize_graph: bool = True) -> Any:
        """As in Dask, but for one thing: where that would drop a late field or cut a decimal, this does not.

        The columns come from a sample of the first and last partitions. A later record that does not fit them
        raises a `headrig.Error` that names the field.

        >>> import json, headrig.bag
        >>> events = headrig.bag.read_text("launches.jsonl").map(json.loads)
        >>> events.to_dataframe().provider.value_counts().compute().to_dict()
        {'GitHub': 4, 'GitLab': 1}
        """
        from headrig.bag import _plan

        frame = self._frame_of_text(meta, columns, optimize_graph)
        return _plan.adopt(super().to_dataframe(meta, columns, optimize_graph) if frame is None else frame)

    def _frame_of_text(self, meta: Any, columns: Any, optimize_graph: bool) -> Any:
        """None leaves the work, or the complaint, to Dask."""
        import dask.dataframe as dd
        import pandas as pd
        from dask.dataframe.dask_expr import from_graph

        from headrig.bag import _frame

        if self._text is None or self._plucks != Plucks() or (meta is not None and columns is not None):
            return None
        if meta is None:
            head = self.take(1, warn=False)
            if not head or not isinstance(head[0], dict) or not pd.DataFrame(head, columns=columns).columns.is_unique:
                return None
            ends = _each(self._text, _frame.sample, only=sorted({0, self.npartitions - 1}))
            meta, layout = _frame.infer(head[0], ends.compute(), columns)
        else:
            meta = dd.utils.make_meta(meta, parent_meta=pd.DataFrame())
            if not meta.columns.is_unique:
                return None
            layout = _frame.Layout(meta.dtypes.to_dict(), may_drop=True)
        frames = _each(self._text, _frame.frame, layout)
        keys = frames.__dask_keys__()
        graph = self.__dask_optimize__(frames.dask, keys) if optimize_graph else frames.dask
        return from_graph(graph, meta, [None] * (self.npartitions + 1), keys, "from-bag")

    def reduction(self, *args: Any, **kwargs: Any) -> Any:
        return _adopt(super().reduction(*args, **kwargs))

    def take(self, k: int, npartitions: int = 1, compute: bool = True, warn: bool = True) -> Any:
        taken = _adopt(super().take(k, npartitions, False, warn))
        return tuple(taken.compute()) if compute else taken


def _is_plain_text(value: object) -> bool:
    """Half a surrogate pair, which Rust cannot hold, is not printable."""
    return type(value) is str and value.isprintable()


def _adopt(result: Bag | Item) -> Any:
    """Some of Dask's methods return its own classes, which would not choose threads."""
    if isinstance(result, Item):
        return FastItem(result.dask, result.key)
    return FastBag(result.dask, result.name, result.npartitions)


def _merged(counts: FastBag, split_every: Any) -> Any:
    return counts.reduction(_partition.merge, _partition.merge, split_every, Bag, REDUCED)


def _bag(name: str, tasks: Sequence[Any], dependencies: Sequence[Any] = ()) -> FastBag:
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, dependencies)
    return FastBag(graph, name, len(tasks))


def _each(
    text: Bag, work: Callable[..., Any], *arguments: object, only: Sequence[int] | None = None, is_lazy: bool = False
) -> FastBag:
    """The bag whose partitions are `work(text, *arguments)`. An iterator `is_lazy`: Dask lists it only if it must."""
    name = f"{PREFIX}{work.__name__}-{tokenize(text, arguments, only)}"
    tasks = []
    for number, part in enumerate(only or range(text.npartitions)):
        call: tuple[Any, ...] = (work, TaskRef((text.name, part)), *arguments)
        tasks.append(Task((name, number), reify, Task(None, *call)) if is_lazy else Task((name, number), *call))
    return _bag(name, tasks, [text])


def _elements(text: Bag, plucks: Plucks | None) -> FastBag:
    bag = _each(text, _partition.lines) if plucks is None else _each(text, _partition.values, plucks, is_lazy=True)
    bag._text, bag._plucks = text, plucks
    return bag


def _is_utf8(encoding: Any) -> bool:
    try:
        return codecs.lookup(encoding).name == "utf-8"
    except LookupError, TypeError:
        return False


def _text(
    urlpath: Any, blocksize: Any, compression: Any, errors: Any, storage_options: Any, files_per_partition: Any
) -> Bag:
    """Lists and cuts the files just as Dask does."""
    if blocksize is None:
        files = list(open_files(urlpath, "rt", compression, "utf-8", errors, **storage_options))
        step = 1 if files_per_partition is None else files_per_partition
        # The files of one call differ in nothing but their paths, and, by those, in their compression.
        name = f"{PREFIX}files-{tokenize([file.path for file in files], files[:1], step)}"
        starts = enumerate(range(0, len(files), step))
        return _bag(name, [DataNode((name, number), Files(files[start : start + step])) for number, start in starts])
    size = parse_bytes(blocksize) if isinstance(blocksize, str) else blocksize
    _, cut = read_bytes(urlpath, b"\n", blocksize=size, sample=False, compression=compression, **storage_options)
    blocks = [block for file in cut for block in file]
    name = f"{PREFIX}blocks-{tokenize(blocks, errors)}"
    return _bag(name, [Task((name, n), Block, TaskRef(block.key), errors) for n, block in enumerate(blocks)], blocks)


def read_text(*args: Any, **kwargs: Any) -> Any:
    """Reads lines from text files. The arguments are those of `dask.bag.read_text`.

    With `include_path`, a `linedelimiter`, or an `encoding` other than UTF-8, the bag is Dask's own.

    >>> import json, headrig.bag
    >>> headrig.bag.read_text("launches.jsonl").map(json.loads).pluck("provider").distinct().compute()
    ['GitHub', 'GitLab']
    """
    bound = inspect.signature(dask.bag.read_text).bind(*args, **kwargs)
    bound.apply_defaults()
    given = bound.arguments
    is_ours = _is_utf8(given.pop("encoding")) and given.pop("collection") and not given.pop("include_path")
    is_ours = (
        is_ours and given.pop("linedelimiter") is None and None in (given["blocksize"], given["files_per_partition"])
    )
    if is_ours:
        text = _text(**given | {"storage_options": given["storage_options"] or {}})
        if text.npartitions:
            return _elements(text, None)
    return dask.bag.read_text(*args, **kwargs)


read_text.__signature__ = inspect.signature(dask.bag.read_text)  # type: ignore[attr-defined]
