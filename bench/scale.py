#!/usr/bin/env python3
"""Check headrig's memory on larger data, such as that of `generate.py --scale 3.3`. Exits 1 if a target is missed.

`count` and `convert` must stay within their limits. `trend` and `sessions` must give the same answer with
`--memory 512M` as without, in under 1 GiB.
"""

import argparse
import os
import sys

from run import JOBS, digest, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="what generate.py wrote")
    parser.add_argument("--headrig", type=os.path.abspath, required=True, help="the release binary")
    args = parser.parse_args()
    os.chdir(args.folder)
    is_missed = False
    for job in ("count", "convert"):
        seconds, peak = measure(job, "headrig", args.headrig)
        print(f"{job:9} {seconds:6.2f} s {peak:6.0f} MiB peak", flush=True)
        is_missed |= peak > JOBS[job].most_mib
    for job in ("trend", "sessions"):
        answers = []
        for options in ((), ("--memory", "512M")):
            seconds, peak = measure(job, "headrig", args.headrig, options)
            answers.append(digest(job))
            print(f"{job:9} {seconds:6.2f} s {peak:6.0f} MiB peak {' '.join(options):14} {answers[-1]}", flush=True)
        is_missed |= peak > 1024 or answers[0] != answers[1]
    sys.exit(is_missed)


if __name__ == "__main__":
    main()
