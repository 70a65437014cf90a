"""Random nests that stay in bounds and have no undefined behaviour.

Unsigned arithmetic is exact in any order, and so is floating point on whole
numbers that stay small. Only recurrences in floating point round; they add
positive terms, so that no error is amplified. Nests that are compiled strictly
need neither, and get fractions.
"""

from collections.abc import Callable, Sequence

from tests.fuzz.blocks import Blocks
from tests.fuzz.everyday import Everyday
from tests.fuzz.indirect import Indirect
from tests.fuzz.nest import Array, Nest, block, needed, plus
from tests.fuzz.objects import Objects

_ROUNDING = {"float": 1e-4, "double": 1e-12}


class _Irregular:
    """Any tree of loops, conditions and assignments.

    Arrays have a level from 0 to 2. In floating point, a value takes one term
    from its own level and the rest from lower ones, so that it grows linearly.
    """

    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self._depth = nest.random.choice([2, 2, 3, 3, 3, 4])
        self._statements_left = nest.random.randint(1, 5)
        nest.element = nest.pick(
            "unsigned", "unsigned long", "unsigned char", "double", "double"
        )
        nest.choose_sizes({2: 300, 3: 110, 4: 33}[self._depth])
        self._levels = [
            [nest.array("w" * nest.random.choice(ranks)) for ranks in level]
            for level in ([[2], [1, 2]], [[2], [0, 0, 1]], [[1, 2], [0, 1, 2]])
        ]
        while self._statements_left > 0:
            nest.body += self._loop("")

    def _loop(self, outer: str) -> list[str]:
        nest = self._nest
        start, end = nest.pick("0", "0", "1", "2"), nest.pick("n", "m", "p - 1")
        if outer and nest.chance(0.35):
            other = nest.pick(*outer)
            start, end = nest.random.choice(
                [
                    (start, other),
                    (start, f"{other} + 1"),
                    (other, end),
                    (f"{other} + 1", end),
                    (other, f"{other} + 3"),
                ]
            )
        counter = "ijkl"[len(outer)]
        step = nest.random.choice([1] * 9 + [-1, -1, 2, 3, -2])
        return nest.loop(counter, start, end, self._body(outer + counter), step)

    def _body(self, counters: str) -> list[str]:
        nest = self._nest
        lines: list[str] = []
        while not lines or (self._statements_left > 0 and nest.chance(0.55)):
            if len(counters) < self._depth and nest.chance(0.75):
                lines += self._loop(counters)
            elif nest.chance(0.15):
                lines += block(
                    f"if ({self._condition(counters)})", self._body(counters)
                )
                if nest.chance(0.3):
                    lines += block("else", [self._assignment(counters)])
            else:
                lines.append(self._assignment(counters))
        return lines

    def _condition(self, counters: str) -> str:
        i, j = self._nest.pick(*counters), self._nest.pick(*counters, "m")
        x, y = (self._read(counters, 2) for _ in range(2))
        affine = [f"{i} + {j} < n", f"{i} != {j} - 1", f"{i} % 3 == 1"]
        return self._nest.pick(*affine, f"{i} > 2 && {j} < p", f"{x} > {y}")

    def _element(self, array: Array, counters: str) -> str:
        nest = self._nest
        subscripts = []
        for i in nest.shuffled(counters) * 2:
            j = nest.pick(*counters)
            rare = [f"w - 1 - {i}", f"2 * {i}", f"{i} + {j}", f"{i} / 2", "1"]
            usual = [i, i, i, f"{i} + 1", f"{i} + 2"]
            subscripts.append(nest.pick(*(rare if nest.chance(0.1) else usual)))
        return nest.at(array, subscripts[: len(array.extents)])

    def _read(self, counters: str, highest_level: int) -> str:
        nest = self._nest
        levels = self._levels[: highest_level + 1 if nest.is_float else None]
        return self._element(
            nest.random.choice(nest.random.choice(levels)), counters
        )

    def _assignment(self, counters: str) -> str:
        nest = self._nest
        self._statements_left -= 1
        level = nest.random.randint(1, 2)
        array = nest.random.choice(self._levels[level])
        target, neighbour = (self._element(array, counters) for _ in range(2))
        x, y = self._read(counters, level - 1), self._read(counters, 0)
        value = nest.pick(
            x,
            f"{x} * {y}",
            f"{x} * {y}",
            f"3 * {x} - {y}",
            f"{x} + ({nest.element}){nest.pick(*counters)}",
            f"({self._condition(counters)} ? {x} : {y})",
        )
        return nest.pick(
            f"{target} = {nest.pick('0', value, value)};",
            f"{target} {nest.pick('+=', '-=')} {value};",
            f"{target} = {target} + {value};",
            f"{target} = {neighbour} + {value};",
            f"{target} = {self._read(counters, level)} - ({value});",
            f"{target} = {target} < {x} ? {x} : {target};",
            f"if ({x} < {target}) {target} = {x};",
        )


def _contraction(nest: Nest) -> None:
    """A sum of products in any loop order and layout, perhaps triangular."""
    nest.element = nest.pick("double", "double", "float", "unsigned", "int")
    free, summed = nest.pick(
        "ij:k", "ij:k", "ij:k", "i:k", "ijl:k", "ij:kl"
    ).split(":")
    nest.choose_sizes({2: 900, 3: 170, 4: 44}[len(free + summed)])
    size = {i: nest.pick("n", "m", "p") for i in free + summed}

    def operand(indices: str) -> str:
        order = nest.shuffled(indices)
        return nest.at(nest.array([size[i] for i in order]), order)

    def loops(order: Sequence[str], outer: str, body: list[str]) -> list[str]:
        for depth, i in reversed(list(enumerate(order))):
            start, end = "0", size[i]
            for other in [*outer, *order[:depth]]:
                if size[other] == size[i] and nest.chance(0.3):
                    bound = plus(other, nest.random.randint(0, 1))
                    start, end = (
                        (bound, end) if nest.chance(0.5) else (start, bound)
                    )
            body = nest.loop(i, start, end, body, -1 if nest.chance(0.1) else 1)
        return body

    def product() -> str:
        left = operand(free[0] + free[2:] + summed)
        right = operand(free[1 : nest.random.randint(2, 3)] + summed)
        return " * ".join(
            nest.shuffled([left, right, "2"][: nest.random.randint(2, 3)])
        )

    target = operand(free)
    terms = product() + (f" + {product()}" if nest.chance(0.2) else "")
    update = f"{nest.pick('+=', '+=', '-=')} {terms};"
    start = nest.pick(f"{target} = 0;", f"{target} *= 3;", f"{target} += 1;")
    form = nest.pick("any order", "in place", "scalar")
    if form == "any order":
        nest.body += loops(free, "", [start])
        nest.body += loops(
            nest.shuffled(free + summed), "", [f"{target} {update}"]
        )
    elif form == "in place":
        body = [start, *loops(summed, free, [f"{target} {update}"])]
        nest.body += loops(nest.shuffled(free), "", body)
    else:
        total = nest.array("").name
        result = nest.pick(
            f"2 * {total} + {target}", f"{total} > 0 ? {total} : 0"
        )
        body = [f"{total} = 0;", *loops(summed, free, [f"{total} {update}"])]
        body.append(f"{target} = {result};")
        nest.body += loops(nest.shuffled(free), "", body)
    for _ in range(2):
        nest.add_skewed_sizes(list(size.values()))
    if nest.chance(0.2):
        nest.fix_sizes()


def _choose_recurrence_type(nest: Nest) -> None:
    nest.element = nest.pick("unsigned", "unsigned", "double", "float")
    nest.values = range(1, 8)
    nest.tolerance = _ROUNDING.get(nest.element, 0)


def _stencil(nest: Nest) -> None:
    """Sweeps over 1 to 3 grids, in place or not, under a time loop."""
    _choose_recurrence_type(nest)
    extents = nest.pick("n", "nm", "nm", "nmn")
    nest.choose_sizes({1: 6000, 2: 260, 3: 44}[len(extents)])
    for sizes in nest.sizes:
        sizes["p"] = min(sizes["p"], nest.random.randint(2, 40))
    radius = nest.random.choice([1, 1, 2])
    counters = "ijk"[: len(extents)]
    grids = [
        nest.array(extents, 2 * radius)
        for _ in range(nest.random.randint(1, 3))
    ]

    def neighbour(grid: Array) -> str:
        offsets = [0, 0, *range(-radius, radius + 1)]
        return nest.at(
            grid, [plus(i, nest.random.choice(offsets)) for i in counters]
        )

    step = []
    for index, grid in enumerate(grids):
        count = nest.random.randint(1, 5)
        sources = [grids[index - 1]] * 6 + grids
        terms = " + ".join(
            neighbour(nest.random.choice(sources)) for _ in range(count)
        )
        value = f"({terms}) / {count}" if nest.is_float else f"3 * {terms}"
        sweep = [f"{nest.at(grid, counters)} = {value};"]
        for i, extent in reversed(list(zip(counters, extents, strict=True))):
            direction = -1 if nest.chance(0.1) else 1
            sweep = nest.loop(
                i, str(radius), plus(extent, radius), sweep, direction
            )
        step += sweep
        if nest.chance(0.2):
            step.append(f"{nest.at(grid, '1' * len(extents))} = t + 1;")
    nest.body += nest.loop("t", "0", "p", step)


def _factorization(nest: Nest) -> None:
    """Products that read what they update: LU, Cholesky, solvers, paths."""
    _choose_recurrence_type(nest)
    nest.choose_sizes(170)
    a = nest.array("nn")
    others = [a, a, nest.array("nn")]
    left = nest.at(nest.random.choice(others), nest.pick("ik", "ik", "ki"))
    right = nest.at(nest.random.choice(others), nest.pick("kj", "kj", "jk"))
    target = nest.at(a, "ij")
    if nest.is_float:
        update = f"{target} += {left} * {right} * 0x1p-13f;"
        finish = f"{target} /= 1 + {nest.at(a, 'jj')} / 64;"
    else:
        update = f"{target} -= {left} * {right};"
        finish = f"{target} ^= {nest.at(a, 'jj')} >> 1;"
    if nest.chance(0.2):
        path = f"{left} + {right}"
        update = f"{target} = {target} < {path} ? {target} : {path};"

    def span(*outer: str) -> tuple[str, str]:
        i = nest.pick(*outer)
        spans = [
            ("0", i),
            ("0", i),
            ("0", f"{i} + 1"),
            (i, "n"),
            (f"{i} + 1", "n"),
        ]
        return nest.random.choice([*spans, ("0", "n")])

    first, second, third = list(nest.pick("ijk", "ijk", "jik", "kij", "ikj"))
    body = []
    for _ in range(nest.random.randint(1, 2)):
        inner = nest.loop(third, *span(first, second), [update])
        if third == "k" and nest.chance(0.6):
            inner.append(finish)
        if third == "k" and nest.chance(0.3):
            inner = [
                *needed(f"{nest.element} sum = {target};"),
                *(line.replace(target, "sum") for line in inner),
                f"{target} = sum;",
            ]
        body += nest.loop(second, *span(first), inner)
    nest.body += nest.loop(first, "0", "n", body, -1 if nest.chance(0.2) else 1)


def generate(
    seed: int, only_products: bool = False, only_arrays: bool = False
) -> Nest:
    """Returns the same nest for the same seed."""
    nest = Nest(seed)
    families: list[Callable[[Nest], object]] = [_Irregular, _Irregular]
    families += [_contraction, _stencil, _factorization]
    of_arrays = len(families)
    families += (
        [] if only_arrays else [Everyday, Everyday, Indirect, Objects, Blocks]
    )
    family = nest.random.choice([_contraction] if only_products else families)
    if not only_arrays and family in families[:of_arrays] and nest.chance(0.2):
        nest.use_cpp()
    family(nest)
    if nest.is_float and not nest.marked:
        # Strict code keeps every bit, which shows only where it rounds.
        nest.unit, nest.tolerance = 0.7, 0
    return nest
