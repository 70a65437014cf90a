"""Writes a history folder as a static site, which works offline."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import arguments
from benchmarks.history import renaming
from benchmarks.site import pages, trends


def main(words: Sequence[str] | None = None) -> int:
    """A damaged file is named and left out, and the rest is still shown."""
    parser = argparse.ArgumentParser(prog="dashboard", description=__doc__)
    parser.add_argument("history", type=Path, help="has a JSON file a run")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default="site",
        help="the site's folder (default: %(default)s)",
    )
    arguments.add_judging(parser)
    options = parser.parse_args(words)
    try:
        runs, problems = trends.read_folder(options.history)
        for name in renaming.rename(runs, options.renamed):
            print(f"dashboard: no run has {name} to rename", file=sys.stderr)
        for problem in problems:
            print(f"dashboard: left out: {problem}", file=sys.stderr)
        timelines = trends.timelines(runs, options.noise)
        pages.write(timelines, problems, options.output)
    except OSError as error:
        print(f"dashboard: {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    count = f"{len(runs)} run{'s' * (len(runs) != 1)}"
    print(f"Wrote {options.output / 'index.html'} from {count}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
