"""Dask's expression for a frame made from a bag, with one rewrite: `value_counts` on a column shuffles fewer pieces.

Dask counts each of N partitions and cuts each count N ways, and for a few hundred files those N² small pieces cost
more than reading does. Joining neighbouring counts first sends the same rows to the same N partitions.
"""

from typing import Any

from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import Projection
from dask.dataframe.dask_expr._reductions import ShuffleReduce, ValueCounts
from dask.dataframe.dask_expr._repartition import RepartitionToFewer
from dask.dataframe.dask_expr.io.io import FromGraph

JOINED = 16  # partitions whose counts are held in memory together


class JoinedCounts(ValueCounts):
    def _lower(self) -> Any:
        lowered = super()._lower()
        if not isinstance(lowered, ShuffleReduce) or lowered.frame.npartitions < 2 * JOINED:
            return lowered
        joined = RepartitionToFewer(lowered.frame, lowered.frame.npartitions // JOINED)
        return lowered.substitute_parameters({"frame": joined, "split_out": lowered.split_out})


class Column(Projection):
    """An expression can rewrite only its direct parent, so this stands between the frame and the count."""

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if type(parent) is ValueCounts and parent.operand("split_out") is True:
            return JoinedCounts(*parent.operands)
        return super()._simplify_up(parent, dependents)


class FromBag(FromGraph):
    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if type(parent) is Projection and parent.ndim == 1:
            return Column(*parent.operands)
        return super()._simplify_up(parent, dependents)


def adopt(frame: Any) -> Any:
    """Also empties the frame's `meta`. Dask leaves the first record there, and a shuffle then gives that record for
    each partition that should be empty."""
    layer, meta, *rest = frame.expr.operands
    return new_collection(FromBag(layer, meta.iloc[:0], *rest))
