#!/usr/bin/env python3
"""The total of each title that has at least 1000 views."""

import sys
from itertools import groupby
from operator import itemgetter

for title, rows in groupby((line.split(b"\t") for line in sys.stdin.buffer), itemgetter(0)):
    total = sum(int(row[2]) for row in rows)
    if total >= 1000:
        sys.stdout.buffer.write(b"%s\t%d\n" % (title, total))
