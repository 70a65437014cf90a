"""How a C program of the sweep is declared."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import torch

from benchmarks.sweeping.program import program

FLAGS = {
    "O2": ["-O2"],
    "native": ["-O3", "-march=native"],
    "fast-math": ["-O3", "-march=native", "-ffast-math"],
}
_FUNCTIONS = ("exp", "sqrt")
_C_TYPES = {torch.float32: "float", torch.float64: "double", torch.int32: "int"}


@dataclasses.dataclass
class Loops:
    """The body of a function, which must keep its arrays' values bounded.

    It sees the sizes of its workload and the flat `arrays` by their names, and
    the workload's type as `real`. EXP and SQRT are the functions of that type,
    and `pair` is its complex number.
    """

    body: str
    arrays: Mapping[str, torch.Tensor]

    def source(
        self, real: torch.dtype, constants: str, sizes: Sequence[str]
    ) -> str:
        arrays = [f"{_C_TYPES[x.dtype]}* {k}" for k, x in self.arrays.items()]
        parameters = ", ".join([*(f"int {name}" for name in sizes), *arrays])
        suffix = "f" if real == torch.float32 else ""
        lines = [
            "#include <math.h>",
            "#include <string.h>",
            *(f"#define {x.upper()} {x}{suffix}" for x in _FUNCTIONS),
            f"typedef {_C_TYPES[real]} real;",
            f"typedef {_C_TYPES[real]} _Complex pair;",
            constants,
            f"void kernel({parameters}) {{{self.body}}}",
        ]
        return "\n".join(lines)


# Declares a function that takes sizes, and returns Loops.
c_program = functools.partial(
    program,
    types=("float32", "float64"),
    interfaces=("cc",),
    flags=tuple(FLAGS),
    sizes=("constant", "variable"),
)
