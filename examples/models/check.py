"""Compares whole models with eager, from an export and in torch.compile."""

import argparse
import functools
import sys
from collections.abc import Callable

import torch
import transformers

from examples.models import cases, pretrained, routes, seeded

_DECODER = "decoder"
_NEW_TOKENS = 16


def _compare_outputs(
    make: Callable[[], cases.Case], route: routes.Route
) -> tuple[bool, str]:
    error = routes.error(make(), route)
    return error <= cases.TOLERANCE, f"relative error {error:.1e}"


def _compare_tokens(
    make: Callable[[], cases.Decoder], route: routes.Route
) -> tuple[bool, str]:
    model, prompt = make()
    expected = routes.generate_eagerly(model, prompt, _NEW_TOKENS)
    actual = routes.generate(model, prompt, _NEW_TOKENS, route)
    count = sum(a == b for a, b in zip(actual, expected, strict=True))
    return actual == expected, f"{count} of {_NEW_TOKENS} tokens are eager's"


def main() -> int:
    """Returns 1 unless every model matches."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of models; by default, all")
    parser.add_argument(
        "--seeded",
        action="store_true",
        help="take many small architectures, instead of pretrained models",
    )
    parser.add_argument("--route", choices=routes.ROUTES, help="only this one")
    arguments = parser.parse_args()
    catalog = seeded if arguments.seeded else pretrained
    checks = {
        name: functools.partial(_compare_outputs, make)
        for name, make in catalog.MODELS.items()
    } | {_DECODER: functools.partial(_compare_tokens, catalog.decoder)}
    if not checks.keys() >= set(arguments.names):
        parser.error(f"the models are {', '.join(checks)}")

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    status = 0
    for name in arguments.names or checks:
        for route in [arguments.route] if arguments.route else routes.ROUTES:
            torch.manual_seed(0)
            try:
                matches, detail = checks[name](routes.ROUTES[route])
            except Exception as error:  # One refusal must not hide the rest.
                matches, detail = False, f"{type(error).__name__}: {error}"
            verdict = "ok" if matches else "FAILED"
            print(f"{name:16} {route:14} {verdict:7} {detail}", flush=True)
            status |= not matches
    return status


if __name__ == "__main__":
    sys.exit(main())
