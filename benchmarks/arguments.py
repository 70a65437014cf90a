"""Types of command-line arguments that the benchmark commands share."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def fraction(text: str) -> float:
    """Reads a percentage, such as 5 or 5%."""
    percent = float(text.removesuffix("%"))
    if not 0 < percent < 100:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 100")
    return percent / 100


def subset_of(known: Collection[str]) -> Callable[[str], list[str]]:
    """Returns the type of a list with commas."""

    def subset(text: str) -> list[str]:
        names = [name.strip() for name in text.split(",") if name.strip()]
        for name in names:
            if name not in known:
                message = f"{name} is none of {', '.join(known)}"
                raise argparse.ArgumentTypeError(message)
        return names

    return subset


def output(text: str) -> Path:
    """A file to write, refused now and not after minutes of measuring."""
    path = Path(text)
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def add_judging(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that say how results are compared."""
    parser.add_argument(
        "--noise",
        type=fraction,
        default=0.05,
        metavar="PERCENT",
        help="how far a run may be off without a cause (default: 5)",
    )
    parser.add_argument(
        "--renamed",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="take two names for one benchmark; may be repeated",
    )
