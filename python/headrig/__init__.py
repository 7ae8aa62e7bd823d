"""Turns raw event logs into counts, trends, sessions and maps, with no loading step and no schema to write.

`read` names some inputs and gives `Events`. Their methods, with `sessions` and `sql`, are the verbs of the `headrig`
command, and each gives an `Answer`. Nothing is read until an answer is shown, converted, iterated or written.

>>> import headrig
>>> events = headrig.read("launches.jsonl").where("status = 'success'")
>>> list(events.count(by="provider"))
[{'provider': 'GitHub', 'count': 3}, {'provider': 'GitLab', 'count': 1}]

`headrig.bag` is Dask Bag with a faster reader underneath.
"""

from headrig._answer import Answer, Report
from headrig._errors import BadLineError, Error, UnknownColumnError, UsageError
from headrig._events import Events, Source, read, sessions, sql
from headrig._native import VERSION
from headrig._options import Options

__version__ = VERSION
__all__ = [
    "Answer",
    "BadLineError",
    "Error",
    "Events",
    "Options",
    "Report",
    "Source",
    "UnknownColumnError",
    "UsageError",
    "read",
    "sessions",
    "sql",
]
