"""A C function around a loop nest, and the choices of style in writing one."""

import copy
import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Sizes = dict[str, int]

# Every function takes these. `w` is wider than any sum of two counters.
PARAMETERS = ("n", "m", "p", "w")

_NEEDED = "  // needed"
_UNTESTED = "  // untested"
_ATTEMPTS = 100
_MOST_WORK = 20_000_000
_MOST_ELEMENTS = 1_000_000


@dataclass(frozen=True)
class Array:
    """Each extent is a parameter plus `halo`. Without any, it is a scalar."""

    name: str
    extents: Sequence[str]
    halo: int = 0


@dataclass
class Nest:
    """Collects the arrays of one function, and writes its pieces of C."""

    seed: int
    element: str = "unsigned"
    # Inputs are these multiples of `unit`.
    values: range = range(-3, 4)
    unit: float = 1
    # The relative error allowed; 0 where no operation rounds.
    tolerance: float = 0
    sizes: list[Sizes] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    # What comes before the function, at the top of it, and at its end.
    helpers: list[str] = field(default_factory=list)
    prologue: list[str] = field(default_factory=list)
    epilogue: list[str] = field(default_factory=list)
    # Of its file, which names the language.
    suffix: str = ".c"

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        self.name = f"nest{self.seed}"
        self.marked = self.chance(0.5)
        self._layout = self.pick("variable", "fixed", "flat")
        self._counter_type = self.pick("int", "int", "long")
        self._counters_outside = self.chance(0.4)
        self._counters: dict[str, None] = {}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def shuffled(self, items: Sequence[str]) -> list[str]:
        return self.random.sample(items, len(items))

    @property
    def is_float(self) -> bool:
        return self.element in ("float", "double")

    @property
    def is_flat(self) -> bool:
        return self._layout == "flat"

    @property
    def returns_scalars(self) -> bool:
        return self.seed % 3 == 0

    def use_cpp(self) -> None:
        """C++ has no arrays of variable length."""
        self.suffix, self._layout = ".cc", "flat"

    def choose_sizes(self, largest: int) -> None:
        """Empty loops, partial tiles only, and enough work for threads."""
        for low, high in (0, 9), (5, largest // 3), (largest // 2, largest):
            sizes = {name: self.random.randint(low, high) for name in "nmp"}
            self.sizes.append(sizes | {"w": 2 * max(sizes.values()) + 24})

    def start_with_squares(self) -> list[Array]:
        """Chooses a type and sizes, for three arrays that any loop fits."""
        self.element = self.pick("unsigned", "int", "float", "double")
        self.choose_sizes(200)
        return [self.array("ww") for _ in range(3)]

    def add_skewed_sizes(self, loops: Sequence[str]) -> None:
        """Thin and long ones, for a nest with these extents and its arrays."""
        for _ in range(_ATTEMPTS):
            ranges = self.random.choices([(1, 8), (9, 300), (300, 9000)], k=3)
            n, m, p = (self.random.randint(*x) for x in ranges)
            sizes = {"n": n, "m": m, "p": p, "w": 0}
            self.sizes.append(sizes)
            work = math.prod(sizes[x] for x in loops)
            most = max(self.count(x, sizes) for x in self.arrays)
            if (
                _MOST_WORK // 100 <= work <= _MOST_WORK
                and most <= _MOST_ELEMENTS
            ):
                return
            self.sizes.pop()

    def fix_sizes(self) -> None:
        """Makes the last sizes numbers in the body, and the only ones."""
        self.sizes = self.sizes[-1:]
        self.body = [
            re.sub(r"\b[nmp]\b", lambda x: str(self.sizes[0][x[0]]), line)
            for line in self.body
        ]

    def array(self, extents: Sequence[str], halo: int = 0) -> Array:
        self.arrays.append(Array("abcdefgh"[len(self.arrays)], extents, halo))
        return self.arrays[-1]

    def count(self, array: Array, sizes: Sizes) -> int:
        """The number of elements that a call with `sizes` needs."""
        if self._layout == "fixed":
            return math.prod(map(int, self._extents(array)))
        return math.prod(sizes[e] + array.halo for e in array.extents)

    def at(self, array: Array, subscripts: Sequence[str]) -> str:
        if not array.extents:
            return array.name
        if not self.is_flat:
            return array.name + "".join(f"[{s}]" for s in subscripts)
        index, *inner = subscripts
        for extent, subscript in zip(
            self._extents(array)[1:], inner, strict=True
        ):
            index = f"{_group(index)} * {_group(extent)} + {subscript}"
        return f"{array.name}[{index}]"

    def loop(
        self,
        counter: str,
        start: str,
        end: str,
        body: Sequence[str],
        step: int = 1,
    ) -> list[str]:
        """A loop within [start, end), downward if `step` is negative."""
        self._counters[counter] = None
        i = counter
        first = i if self._counters_outside else f"{self._counter_type} {i}"
        if step > 0:
            test = self.pick(f"{i} < {end}", f"{i} <= {end} - 1")
            advance = f"{i}++" if step == 1 else f"{i} += {step}"
            header = f"for ({first} = {start}; {test}; {advance})"
        else:
            advance = f"{i}--" if step == -1 else f"{i} -= {-step}"
            header = f"for ({first} = {end} - 1; {i} >= {start}; {advance})"
        return block(header, body)

    def source(self) -> str:
        """The function. A scalar starts from, and ends in, an array of one."""
        parameters = [f"int {name}" for name in PARAMETERS]
        before, after = [], []
        for array in self.arrays:
            declarator = "".join(f"[{e}]" for e in self._extents(array))
            if not array.extents:
                parameters.append(f"{self.element}* {array.name}0")
                before.append(f"{self.element} {array.name} = *{array.name}0;")
                if self.returns_scalars:
                    after.append(f"*{array.name}0 = {array.name};")
            elif self.is_flat:
                parameters.append(f"{self.element}* {array.name}")
            else:
                parameters.append(f"{self.element} {array.name}{declarator}")
        if self._counters_outside and self._counters:
            before.append(f"{self._counter_type} {', '.join(self._counters)};")
        if self.marked:
            before.append("#pragma scop")
            after.insert(0, "#pragma endscop")
        header = f"void {self.name}({', '.join(parameters)})"
        if self.suffix != ".c":
            header = f'extern "C" {header}'
        lines = [*self.prologue, *before, *self.body, *after, *self.epilogue]
        return "\n".join([*self.helpers, *block(header, lines)]) + "\n"

    def smaller(self) -> Iterator["Nest"]:
        """Nests without one statement, loop or condition."""
        for start, line in enumerate(self.body):
            if line.strip() == "}" or line.endswith(_NEEDED):
                continue
            end = start
            if line.endswith("{"):
                end = self.body.index(
                    line.removesuffix(line.lstrip()) + "}", end
                )
            nest = copy.copy(self)
            nest.body = self.body[:start] + self.body[end + 1 :]
            is_else_next = "else {" in map(str.strip, self.body[end + 1 :][:1])
            if nest.body and not is_else_next:
                yield nest

    def _extents(self, array: Array) -> list[str]:
        if self._layout == "fixed":
            return [
                str(max(sizes[e] for sizes in self.sizes) + array.halo)
                for e in array.extents
            ]
        return [plus(e, array.halo) for e in array.extents]


def block(header: str, body: Sequence[str]) -> list[str]:
    return [f"{header} {{", *(f"  {line}" for line in body), "}"]


def needed(*lines: str) -> list[str]:
    """Marks those without which the rest would be undefined."""
    return [line + _NEEDED for line in lines]


def untested(lines: Sequence[str]) -> list[str]:
    """Marks loops that only prepare or collect data, and may stay."""
    return [line + _UNTESTED for line in lines]


def count_remarks(source: Path, errors: str) -> int:
    """Those on the lines that are under test."""
    lines = source.read_text().splitlines()
    numbers = re.findall(rf"^{re.escape(str(source))}:(\d+)", errors, re.M)
    return sum(not lines[int(x) - 1].endswith(_UNTESTED) for x in numbers)


def plus(expression: str, constant: int) -> str:
    sign = "+" if constant > 0 else "-"
    return f"{expression} {sign} {abs(constant)}" if constant else expression


def _group(expression: str) -> str:
    return f"({expression})" if " " in expression else expression
