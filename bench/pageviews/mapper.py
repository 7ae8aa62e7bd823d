#!/usr/bin/env python3
"""English rows to title, day and views. The day is in the file's name."""

import os
import sys

day = os.environ["map_input_file"].rpartition("pagecounts-")[2][:8].encode()  # noqa: SIM112
write = sys.stdout.buffer.write
for line in sys.stdin.buffer:
    if line.startswith(b"en "):
        _, title, views, _ = line.split(b" ")
        write(b"%s\t%s\t%s\n" % (title, day, views))
