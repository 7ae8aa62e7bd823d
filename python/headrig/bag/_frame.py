"""`to_dataframe`: the columns that a sample shows, and each partition as a pandas frame."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow
from dask.bag.core import to_dataframe

from headrig import _native
from headrig._errors import Error
from headrig.bag._partition import Text, natively, records

SAMPLE = 10_000  # records from the start of the first and of the last partition
_EXACT = 2**53
_WAY_ON = "hint: state the columns and their types with meta="


@dataclass(frozen=True)
class Layout:
    """The columns of a frame, and which of them are guesses that each record must bear out."""

    dtypes: dict[Any, Any]
    may_drop: bool
    """The user has chosen the columns."""
    whole: list[Any] = field(default_factory=list)
    """Columns that were taken for integers."""
    widened: list[Any] = field(default_factory=list)
    """Columns of floats in which Dask would have held integers."""


def _is_decimal(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer() and value == value


def sample(text: Text) -> list[dict[str, list[Any]]]:
    """For each field, a value of each kind that it has. Failures are left for the real run, where Dask has them."""
    kinds: dict[str, dict[object, Any]] = {}
    with suppress(Exception):
        for record in islice(records(text), SAMPLE):
            for name, value in record.items():
                kinds.setdefault(name, {}).setdefault(_is_decimal(value) or type(value), value)
    return [{name: list(examples.values()) for name, examples in kinds.items()}]


def _late_dtype(examples: list[Any]) -> Any:
    """A type that can hold a missing value, as the first record has none for this field."""
    present = [value for value in examples if value is not None]
    kinds = set(map(type, present))
    if kinds == {bool}:
        return pd.BooleanDtype()
    return pd.Int64Dtype() if kinds == {int} else pd.Series(present).dtype


def infer(first: dict[str, Any], samples: Iterable[dict[str, list[Any]]], columns: Any) -> tuple[pd.DataFrame, Layout]:
    """Dask's columns and types, which are the first record's, with the fields and decimals that it would lose."""
    meta = pd.DataFrame([first], columns=columns)
    examples: dict[str, list[Any]] = {}
    for each in samples:
        for name, values in each.items():
            examples.setdefault(name, []).extend(values)
    widened = []
    for name, values in examples.items():
        if name not in meta.columns and columns is None:
            meta[name] = pd.Series([None], dtype=_late_dtype(values))
        elif name in meta.columns and meta[name].dtype.kind in "iu" and any(map(_is_decimal, values)):
            meta[name] = meta[name].astype(float)
            widened.append(name)
    whole = [name for name, dtype in meta.dtypes.items() if dtype.kind in "iu"]
    return meta, Layout(meta.dtypes.to_dict(), columns is not None, whole, widened)


def _kind(dtype: Any) -> str:
    if isinstance(dtype, pd.StringDtype):
        return "text"
    return {"int64": "int", "float64": "float", "bool": "bool"}.get(str(dtype), "objects")


def _objects(values: Iterable[Any], dtype: Any) -> pd.Series[Any]:
    """Pandas infers a type here just as it does for a column of dicts."""
    return pd.DataFrame(list(zip(values)))[0].astype(dtype)


def _check(rows: list[Any], layout: Layout) -> None:
    for record in rows:
        if not isinstance(record, dict):
            continue
        if not layout.may_drop and not record.keys() <= layout.dtypes.keys():
            name = next(name for name in record if name not in layout.dtypes)
            raise Error(f"the field `{name}` is not among the columns that the sample showed\n{_WAY_ON}")
        for name in layout.whole:
            if _is_decimal(value := record.get(name)):
                raise Error(f"`{name}` holds {value}, but the sample showed only integers there\n{_WAY_ON}")
        for name in layout.widened:
            if isinstance(value := record.get(name), int) and abs(value) > _EXACT:
                raise Error(f"`{name}` holds both decimals and {value}, which a float would round\n{_WAY_ON}")


def _from_records(rows: list[Any], layout: Layout) -> pd.DataFrame:
    _check(rows, layout)
    result: pd.DataFrame = to_dataframe(rows, list(layout.dtypes), layout.dtypes)
    for name in layout.whole:
        if layout.dtypes[name] == "Int64":  # on the way above, these pass through floats
            result[name] = pd.Series([row.get(name) for row in rows], dtype=object).astype("Int64")
    return result


def _from_columns(typed: pyarrow.Table, others: Iterator[Iterable[Any]], layout: Layout) -> pd.DataFrame:
    arrays, columns = iter(typed.columns), {}
    for name, dtype in layout.dtypes.items():
        if name in layout.whole and dtype != "int64":
            values = list(next(others))
            _check([{name: value} for value in values if isinstance(value, float)], layout)
            columns[name] = pd.Series(values, dtype=object).astype(dtype)
        elif _kind(dtype) == "objects":
            columns[name] = _objects(next(others), dtype)
        elif _kind(dtype) == "text":
            columns[name] = pd.Series(dtype.__from_arrow__(next(arrays)), copy=False)
        else:  # a copy, since Arrow's memory cannot be written to
            columns[name] = pd.Series(next(arrays).to_numpy(), copy=True)
    return pd.DataFrame(columns, copy=False)


def frame(text: Text, layout: Layout) -> pd.DataFrame:
    names = list(layout.dtypes)
    if names and all(isinstance(name, str) and name.isprintable() for name in names):
        kinds = [(name, _kind(dtype)) for name, dtype in layout.dtypes.items()]
        if found := natively(_native.columns, text, kinds, layout.may_drop):
            # A value that does not fit its type must fail as it does below, where all columns are cast together.
            with suppress(Exception):
                return _from_columns(pyarrow.table(found[0]), iter(found[1]), layout)
    return _from_records(list(records(text)), layout)
